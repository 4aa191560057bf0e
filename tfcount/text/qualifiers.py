"""Reads what narrows down one kind of thing: its colour, its place in the picture, and one further condition."""

from typing import NamedTuple

import tensorflow as tf

from tfcount.text import english as en
from tfcount.text import names, subject
from tfcount.text import qualifier_words as qw
from tfcount.text.patterns import has_words, matches, replace, take_out, tidy
from tfcount.types import Tensor

NEGATES_COLOUR, NEGATES_CONDITION, SINGLES_OUT = "c", "n", "s"

_MOST_WORDS = 4  # Of a name. The text tower reads 16 tokens, with its prompt.
_COLOURS = rf"(?:(?: {qw.SHADE})? {qw.COLOUR})+"
_NUMBER = en.any_of("one two another other")


class Reading(NamedTuple):
    """Strings `(B,)`, or the `str`s of one kind. The examples are for "red cars not next to a blue bus"."""

    label: Tensor  # "red car"
    noun: Tensor  # "car", which the detector is asked for
    colours: Tensor  # "red"
    place: Tensor  # Such as "left", "top right", or "row -1" for the last
    flags: Tensor  # `NEGATES_CONDITION`
    condition: Tensor  # "next to a blue bus"
    other: Tensor  # "bus"
    other_colours: Tensor  # "blue"


def read(requests: Tensor, is_definite: Tensor) -> tuple[Reading, Tensor]:
    """Returns each request's reading, and its unread words. `is_definite` marks "the ...", with no "how many"."""
    line, requests = _line(requests)
    kinds, phrase, rest = subject.split_request(requests)
    phrase, measure, surplus, doubtful = names.screen(phrase)
    rest = surplus + rest
    rest = replace(rest, rf"^(?: them)?(?:(?: {qw.IDLE})* {en.FILLER})* ", " ")
    rest = replace(
        rest, "(?:^ (?:this|these|those)|(.) (?:on|in|with) (?:it|them|(?:their|his|her) (?:hand|head)s?)) $", r"\1 "
    )
    is_of_people = matches(rest, rf"(?: {qw.IDLE}| not)* (?:wear[a-z]*|dressed|[a-z]{{3,}}ing|seated) .*")
    phrase = tf.where(
        has_words(phrase) | ~has_words(rest + line), phrase, tf.where(is_of_people, " people ", " objects ")
    )
    is_singular = (subject.singular(tidy(phrase)) == tidy(phrase)) & ~matches(phrase, f".* {en.UNCHANGING} ")
    heap, phrase = _shorten(phrase)
    label = replace(subject.singular(tidy(phrase)), rf"\b({qw.COLOUR}) ({qw.COLOUR}) ", r"\1 and \2 ")

    side, phrase = _leading_side(phrase)
    colours, negates_colour, phrase = _leading_colours(phrase)
    states, phrase, rest = _leading_states(phrase, rest)
    place, rest = _place(rest)
    is_negated, said, rest = _negation(rest)
    later_colours, remainder = take_out(rest, "", f"(?: painted| colou?red)?{_COLOURS}(?: in colou?r)?", " ")
    is_colour = has_words(later_colours) & ~has_words(colours)
    colours, rest = tf.where(is_colour, later_colours, colours), tf.where(is_colour, remainder, rest)
    negates_colour |= is_colour & is_negated
    condition, other, other_colours, unread = _condition(rest, is_negated)
    unread = tf.where(has_words(condition) | ~has_words(unread), unread, said)
    is_negated &= has_words(condition)
    unread_states, states = tf.where(is_negated, states, ""), tf.where(is_negated, "", states)

    unread += tf.where(line == "", "", side + place)
    is_qualified = has_words(tf.strings.join([colours, states, place, condition]))
    singles_out = (line == "") & is_singular & (has_words(side) | (is_definite & is_qualified))
    flags = {NEGATES_COLOUR: negates_colour, NEGATES_CONDITION: is_negated, SINGLES_OUT: singles_out}
    noun = replace(subject.singular(tidy(phrase)), f"^{qw.EVERYTHING}$", "object")
    reading = Reading(
        label=replace(label, "^(?:everything|anything)$", "object"),
        noun=noun,
        colours=tidy(colours),
        place=tf.where(line == "", tidy(side + place), line),
        flags=tf.strings.join([tf.where(is_set, letter, "") for letter, is_set in flags.items()]),
        condition=tidy(states + condition),
        other=other,
        other_colours=tidy(other_colours),
    )
    return reading, tidy(tf.strings.join([kinds, measure, doubtful, heap, unread_states, unread], " "))


def _line(requests: Tensor) -> tuple[Tensor, Tensor]:
    """Takes out "in the second row from the bottom", as "row -2". That of "people by the top shelf" is not theirs."""
    within = f"(?: {qw.IDLE})* (?:in|on|along)(?: the)? {qw.LINE}"
    later, requests = take_out(
        requests, f"(?: [^ ]+){{1,{_MOST_WORDS}}}?(?: {en.FILLER})*", within, f"(?: {en.FILLER})* "
    )
    first, requests = take_out(requests, "(?: the)?", f" {qw.LINE}", f"(?: [^ ]+)*? (?:{en.PLURAL}|{en.UNCHANGING}) .*")
    said = later + first
    for number, ordinal in enumerate(qw.ORDINALS, 1):
        said = replace(said, rf"\b{ordinal}\b", str(number))
    number = tf.where(matches(said, r".*\d.*"), replace(said, r"^\D*(\d+).*$", r"\1"), "1")
    sign = tf.where(matches(said, ".*(?:bottom|lower|right|last).*"), "-", "")
    # The left row is a column.
    kind = tf.where(matches(said, ".*(?:column|left|right).*"), "column ", "row ")
    return tf.where(has_words(said), kind + sign + number, ""), requests


def _shorten(phrase: Tensor) -> tuple[Tensor, Tensor]:
    """Leaves a heap of adjectives unread, and then whatever else makes a name too long."""
    head, complement = replace(phrase, " of .*", " "), replace(phrase, "^.*?( of .*)?$", r"\1")
    adjectives, head = take_out(head, "", "(?: [^ ]+){3,}?", f" (?:{qw.KNOWN_COMPOUND}|[^ ]+) ")
    is_heap = matches(adjectives, f"(?: [^ ]+){{{_MOST_WORDS + 1},}}")
    phrase = replace(tf.where(is_heap, head + complement, phrase), " +", " ")
    beyond, phrase = take_out(phrase, f"(?: [^ ]+){{{_MOST_WORDS + 2}}}", "(?: [^ ]+)+", " ")
    return tf.where(is_heap, adjectives, "") + beyond, phrase


def _leading_side(phrase: Tensor) -> tuple[Tensor, Tensor]:
    """Finds the "left" of "the left giraffe", but not that of "left hands"."""
    side, others = take_out(phrase, "", f"(?: far)?(?: {qw.SIDE}(?:[ -]?most)?)+", "(?: [^ ]+)+ ")
    is_part = matches(others, f" (?:{qw.HAS_SIDES}|of .*) ")
    return tf.where(is_part, "", replace(side, "[ -]?most", "")), tf.where(is_part, phrase, others)


def _leading_colours(phrase: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    phrase = replace(replace(phrase, qw.NAMED_BY_COLOUR, r"\1_\2"), rf"-(colou?red|{qw.COLOUR})\b", r" \1")
    wanted = f"(?: non)?{_COLOURS}(?: colou?red)?"
    colours, phrase = take_out(phrase, "(?: (?:[^o ][^ ]*|o[^f ][^ ]*))*?", wanted, "(?: [^ ]+)+ ")
    return colours, matches(colours, " non .*"), phrase


def _leading_states(phrase: Tensor, rest: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Takes out "empty" or "sitting", and turns "helmeted people" into "people with a helmet"."""
    worn, phrase = take_out(phrase, "", rf" (?:un)?(?:be)?(?:{qw.WORN})(?:t?ed|d|less|-wearing)", "(?: [^ ]+)+ ")
    having = tf.where(matches(worn, rf" (?:un(?:{qw.WORN}).*|.*less)"), " without a ", " with a ")
    having += replace(replace(worn, rf"^.*?({qw.WORN}).*$", r"\1"), "spectacle", "eyeglasses")
    phrase = replace(phrase, qw.NAMED_BY_STATE, r"\1_\2")
    states, phrase = take_out(phrase, "", f"(?: (?:{qw.STATE}|{qw.POSE}))+", "(?: [^ ]+)+ ")
    motion, phrase = take_out(phrase, "", f" {qw.MOTION}", f" {qw.ANIMATE} ")
    return states + motion, phrase, tf.where(has_words(worn), having + rest, rest)


def _place(rest: Tensor) -> tuple[Tensor, Tensor]:
    """The place in "on the boat on the left" is the boat's, so it is not taken."""
    own = rf"(?: {qw.IDLE}| not)*(?: (?:{qw.POSE}|{qw.MOTION}|{qw.STATE}|{qw.COLOUR})| (?:{qw.HAVING}|without) .*)?"
    last, rest = take_out(rest, own, qw.PLACE, " ")
    first, rest = take_out(rest, "", qw.PLACE, rf" (?:{qw.IDLE}|{qw.HAVING}|without|not|[a-z]+ing) .*")
    is_denied = has_words(last) & matches(rest, rf"(?: {qw.IDLE})* not ")
    opposite = replace(replace(replace(last, "left", "LEFT"), "right", "left"), "LEFT", "right")
    is_turned = is_denied & matches(last, " [a-z ]*(?:left|right).*")
    return (
        first + tf.where(is_turned, opposite, tf.where(is_denied, "", last)),
        tf.where(is_turned, " ", tf.where(is_denied, " not" + last + " ", rest)),
    )


def _negation(rest: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Returns whether the condition is denied, the words as they were said, and the condition that is denied."""
    said = replace(rest, f"^(?: {qw.IDLE})+ (.)", r" \1")
    rest = replace(said, r"^ (?:[a-z]+n't|cannot|never|no longer) ", " not ")
    rest = replace(replace(rest, "^ (?:without|lacking) ", " not with "), rf"^ ({qw.HAVING}) no ", r" not \1 ")
    return matches(rest, " not .+"), said, replace(rest, f"^ not(?: {qw.IDLE})* (.)", r" \1")


def _condition(rest: Tensor, is_negated: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Returns the first condition, the noun and the colours of any other object in it, and the words after it."""
    known = f"(?:{qw.POSE}|{qw.MOTION}|{qw.ACTION}|{qw.HAVING})"
    verb = f" (?:{known}|[a-z]{{2,}}ing)(?: (?:from|to))?"
    start, tail = take_out(rest, "", f"(?:{verb}| {qw.STATE}\\b)?(?: {qw.RELATION})*", " .*")
    ends = f"( (?:{en.ENDS_PHRASE}|and|or|than) )|([^ ]{{3}})( [a-z]{{3,}}ing )"
    tail = replace(replace(tail, r" (the|this|that|a|an) ", r" \1_"), ends, r"\2|\1\3")
    named, after = replace(tail, r"\|.*", " "), replace(replace(tail + "|", r"^[^|]*", ""), r"\|", "")
    named, after = (replace(words + " ", "[_ ]+", " ") for words in (named, after))
    closing, after = take_out(after, "", f" (?:{known}|on|[a-z]+ing)", " ")

    other = replace(named, f"^(?: (?:{en.DETERMINER}|{_NUMBER}))+ ", " ")
    colours, other = take_out(replace(other, qw.NAMED_BY_COLOUR, r"\1_\2"), "(?: [^ ]+)*?", _COLOURS, " .*")
    other = tf.where(
        matches(start, " (?:wear[a-z]*|with|in|have|has)"), replace(other, "^ glasses ", " eyeglasses "), other
    )
    other = tf.where(has_words(colours) & ~has_words(other), " shirt ", other)  # "people in red"
    is_known = matches(start, f" (?:{known}|{qw.STATE}|{qw.RELATION})\\b.*") | (
        names.is_action(start) & has_words(other)
    )
    is_named = ~has_words(start) & matches(named, f" {en.DETERMINER} .+") & ~is_negated  # "does the bus have"
    is_read = (is_known | is_named) & ~matches(
        other, rf".*\d.*|(?: [^ ]+){{{_MOST_WORDS + 1},}} | (?:more|less|fewer) .*"
    )
    is_bare = ~matches(named, f" (?:{en.DETERMINER}|{_NUMBER}) .*") & matches(start, " (?:in|on|at|by|under)")
    is_read &= (~has_words(other) | names.is_visible(other, is_bare)) & ~matches(named, " (?:each|every) .*")
    is_read &= ~matches(start + named, f"{qw.PLACE} | {qw.RELATION} ")
    read = (start + named + closing, subject.singular(tidy(other)), colours)
    condition, other, colours = (tf.where(is_read, words, "") for words in read)
    return condition, other, colours, tf.where(is_read, after, rest)
