"""Finds what a question asks to count. Every phrasing of one request gives the same subject."""

import functools
import json
import textwrap

import tensorflow as tf

from tfcount._types import Tensor
from tfcount.errors import QuestionError
from tfcount.text import nouns

MAX_QUESTION_LENGTH = 1000

EMPTY = 'The question is empty. Ask, for example, "How many dogs are there?"'
TOO_LONG = f"The question is longer than {MAX_QUESTION_LENGTH} characters."
NOT_A_COUNT = 'The question does not ask for a count. Ask, for example, "How many dogs are there?"'
NO_SUBJECT = 'The question does not say what to count. Ask, for example, "How many dogs are there?"'


def _any_of(words: str) -> str:
    """A pattern for any of these words. An underscore stands for a space."""
    return "(?:" + "|".join(words.split()).replace("_", " ") + ")"


# All patterns below see words that each have one space in front, and one more space at the end of the text.
_POLITE = _any_of("please kindly can could would will you i want need like to just now hi hello hey ok okay")
_ASKS = rf" (?:how ?man[yi]|(?:number|amount|count|quantity|total|num|no) of)|^(?: {_POLITE})* (?:count|tally)(?: up)?"
_PREAMBLE = _any_of(
    "what what's whats is are the a total exact exactly about around roughly approximately approximate tell give show "
    "me us find say count estimate do know wonder i'd so and overall"
)
_VERB = _any_of(
    "is are was were am be been being do does did has have had can could will would shall should may might must "
    "isn't aren't don't doesn't can't cannot r"
)
_QUESTION_WORD = _any_of("what what's whats which who who's whose whom where where's when why how how's whether")
_COMMAND = _any_of("describe tell show explain name list give find identify caption read write draw translate please")
_GREETING = _any_of("hi hello hey help yes no test")
_PRONOUN = _any_of("i i'm you we he she it it's they them there there's that's")
_PREPOSITION = _any_of(
    "in on at with without within inside outside into onto near nearby next beside besides behind under underneath "
    "beneath below above over atop around across along alongside against among between by from to for through "
    "toward towards per except excluding including not"
)
_SEEN = _any_of("shown visible pictured depicted displayed seen present appear appears showing photographed here exist")
_DETERMINER = _any_of("the a an this that these those my your his her its our their all any some")
_IDLE_ADJECTIVE = _any_of("of total different distinct separate individual unique visible actual more")
_PARTICIPLE = _any_of(
    "sitting standing walking running lying laying sleeping playing eating drinking grazing flying swimming riding "
    "skiing surfing waiting looking watching hanging parked seated facing crossing"
)
_CLAUSE = _any_of(
    "that which who whose where when if total altogether please wearing holding carrying using wear wears"
)
_PLURAL = rf"(?:[a-z_-]+[^\sisu']s|skis|taxis|kiwis|{nouns.IRREGULAR_PLURALS})"
_KINDS = _any_of("kinds? types? sorts? varieties variety species breeds? brands? flavou?rs? colou?rs? shades? styles?")
_PICTURE = _any_of("picture pic photo photograph image img scene shot frame view snapshot")
_FILLER = (
    rf"(?:(?:in|on|within|inside|of|from)(?: {_DETERMINER})? {_PICTURE}"
    rf"|does {_DETERMINER} {_PICTURE} (?:have|show|contain)"
    r"|(?:(?:can|do|could) )?(?:you|we|i|u|one)(?: can)? (?:see|count|spot|find|have)"
    rf"|(?:can |to )?be (?:seen|found|counted)|(?:that|which) (?:are|is)|{_SEEN}|in (?:total|all|sight|it|here)"
    r"|total|altogether|overall|exactly|please|thanks|thank you|for me|there|they|are|is|were|was|r)"
)
_ENDS_PHRASE = f"(?:{_VERB}|{_PREPOSITION}|{_PRONOUN}|{_SEEN}|{_CLAUSE})"
_JOINS = "(?:of|and|or)"
# Words that look like the end of the subject but are not. They are tied to a neighbour with "_" while it is found.
_CAN = r" (trash|garbage|rubbish|soda|beer|tin|watering|spray|paint|coke|oil|gas|metal|aluminum|drink) (can) "
_PHRASAL = r" (carry|slip|drive|built) (on|ons|in|ins) "
_PLURAL_MODIFIER = r" (sports|christmas|clothes|news|gas|canvas|lens|arts|sales|mens|womens|kids|ladies) ([a-z]+) "


def parse(questions: Tensor) -> dict[str, Tensor]:
    """Reads strings `(B,)`, and returns three of that shape.

    Returns:
        subject: What to look for, lower case and singular: "red car", "slice of pizza".
        ignored: The words that narrow the question but are not in the subject: "sitting on the bench".
        error: Why there is no subject, or "".
    """
    questions = tf.strings.unicode_transcode(questions, "UTF-8", "UTF-8")
    too_long = tf.strings.length(questions, unit="UTF8_CHAR") > MAX_QUESTION_LENGTH
    words = _words(tf.where(too_long, "", questions))

    asks = _matches(words, f".*(?:{_ASKS}) .*")
    before = tf.where(asks, _replace(words, f"(?:{_ASKS}) .*", " "), " ")
    request = tf.where(asks, _replace(words, f"^.*?(?:{_ASKS}) ", " "), _replace(words, " count $", " "))
    request = _replace(request, f"^(?: (?:{_DETERMINER}|{_IDLE_ADJECTIVE}|number|how many))+ ", " ")
    kinds = tf.where(_matches(request, f" {_KINDS} of .+"), _replace(request, "^( [a-z]+ of ).*", r"\1"), " ")
    request = _replace(request, f"^ {_KINDS} of(?: {_DETERMINER})* ([^ ])", r" \1")
    phrase, rest = _split_noun_phrase(request)

    before = _replace(before, f"^(?: (?:{_POLITE}|{_PREAMBLE}|{_FILLER}))+ $", " ")
    rest = _replace(_replace(rest, f"(?: {_FILLER}| in this)+ $", " "), f"^(?: {_FILLER})+ ", " ")
    subject, ignored = _singular(_tidy(phrase)), _tidy(before + kinds + rest)

    error = tf.where(_matches(subject, r".*\p{L}.*"), "", NO_SUBJECT)
    error = tf.where(_is_sentence(words) & ~asks, NOT_A_COUNT, error)
    error = tf.where(too_long, TOO_LONG, tf.where(words == " ", EMPTY, error))
    understood = error == ""
    return {"subject": tf.where(understood, subject, ""), "ignored": tf.where(understood, ignored, ""), "error": error}


@functools.lru_cache(maxsize=4096)
def understand(question: str) -> tuple[str, str]:
    """The subject and the ignored words of one question. Raises `QuestionError` if it asks for no count."""
    parts = _parse_in_graph([question.encode(errors="replace")])
    subject, ignored, error = (parts[name][0].numpy().decode() for name in ("subject", "ignored", "error"))
    if error:
        quoted = json.dumps(textwrap.shorten(question, 80, placeholder=" ..."), ensure_ascii=False)
        raise QuestionError(error if error == EMPTY else f"{quoted}: {error}")
    return subject, ignored


_parse_in_graph = tf.function(parse, input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)


def _words(questions: Tensor) -> Tensor:
    text = _replace(tf.strings.lower(questions, "utf-8"), r"[\x{2018}\x{2019}`]", "'")
    text = _replace(_replace(text, "&", " and "), r"\(e?s\)", "")
    text = _replace(" " + text + " ", r"[^\p{L}\p{M}\p{N}'-]+", " ")
    text = _replace(_replace(text, " ['-]+", " "), "['-]+ ", " ")
    text = _replace(_replace(text, " +", " "), _PLURAL_MODIFIER, r" \1_\2 ")
    text = _replace(text, f"_({_ENDS_PHRASE}|{_PARTICIPLE}|{_JOINS}) ", r" \1 ")  # "kids are" is no compound.
    return _replace(_replace(text, _CAN, r" \1_\2 "), _PHRASAL, r" \1_\2 ")


def _is_sentence(words: Tensor) -> Tensor:
    """Tells "What colour is the bus?" from a bare noun phrase, such as "people who are sitting"."""
    main_clause = _replace(words, f"(.) (?:that|which|who|whose) {_VERB} .*", r"\1 ")
    main_clause = _replace(main_clause, f"(?: {_FILLER})+ $", " ")
    patterns = (f" {_COMMAND} .+", f".* (?:{_QUESTION_WORD}|{_PRONOUN}) .*", f".* {_VERB} .+", f" {_GREETING} ")
    return _matches(main_clause, "|".join(patterns)) & ~_matches(words, "(?: a)? can (?:of .*)?")


def _split_noun_phrase(request: Tensor) -> tuple[Tensor, Tensor]:
    """Cuts at the first word that cannot be part of what is counted."""
    request = _replace(request, "^ can ($|of |are |is |can )", r" can_ \1")
    cuts = (
        rf"()( {_ENDS_PHRASE} )",
        rf"([^ ])( {_PARTICIPLE} (?:$|{_ENDS_PHRASE} |{_DETERMINER} ))",
        rf"( {_PLURAL})( )",
    )
    for cut in cuts:
        request = _replace(request, cut, r"\1|\2")
    # A plural does not end "slices of pizza" or "cats and dogs", but it does end "dogs of the same breed".
    request = _replace(request, rf"\| ({_JOINS}) ", r" \1 ")
    request = _replace(request, rf" of ((?:{_DETERMINER} )?{_PICTURE}|the same) ", r"| of \1 ")
    request = _replace(request, rf"( {_JOINS})\|", r"|\1")
    return _replace(request, r"\|.*", " "), _replace(_replace(request + "|", r"^[^|]*", ""), r"\|", "")


def _singular(phrases: Tensor) -> Tensor:
    """Makes each noun that is counted singular: "slice of carrots", "cat and dog"."""
    head, complement = _replace(phrases, " of .*", ""), _replace(phrases, "^.*?( of .*)?$", r"\1")
    return nouns.singular(_replace(head + ";", " (and|or) ", r"; \1 ")) + complement


def _tidy(words: Tensor) -> Tensor:
    return tf.strings.strip(_replace(words, "[_ ]+", " "))


def _matches(text: Tensor, pattern: str) -> Tensor:
    return tf.strings.regex_full_match(text, pattern)


def _replace(text: Tensor, pattern: str, replacement: str) -> Tensor:
    return tf.strings.regex_replace(text, pattern, replacement)
