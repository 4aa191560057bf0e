"""Reads a whole question: each kind of thing that it asks about, and what narrows each down."""

import functools
from collections.abc import Mapping, Sequence

import numpy as np
import tensorflow as tf

from tfcount.graphs import graph, graph_of
from tfcount.text import english as en
from tfcount.text import lists, qualifiers, spelling, subject
from tfcount.text import qualifier_words as qw
from tfcount.text.patterns import has_words, matches, replace, tidy
from tfcount.types import ParsedQuestions, Tensor

MOST_KINDS = 12
HAS_UNREAD_WORDS, IS_FOREIGN = "u", "f"  # Further flags of a `qualifiers.Reading`
BETWEEN_KINDS, BETWEEN_FIELDS, BETWEEN_SUBJECTS = ";", "|", ", "
_TIE, _AMPERSAND = "ztiez", "zandz"  # Punctuation does not survive the splitting into words, so these stand for it.
LIST_WITH_EXAMPLES = "Examples are of one kind of thing, and this question lists several. Ask about each in turn."


def parse(questions: Tensor) -> ParsedQuestions:
    """Reads strings `(B,)`. A `reading` has the fields of a `qualifiers.Reading` for each kind, as one text."""
    text = replace(spelling.standard(subject.readable(questions)), rf"(?i)\b({qw.SIDE})-({qw.SIDE})\b", r"\1 \2")
    words = replace(subject.to_words(lists.mark_commas(_with_brands_tied(text))), _TIE, "_")
    words = subject.ask_first(lists.keep_list_commas(words))
    is_foreign = _is_foreign(words)
    before, requests = subject.split_ask(words)
    before = lists.without_commas(before)
    is_setting = matches(before, f" {qw.RELATION} .+") & ~matches(requests, f".* {en.PREPOSITION} .*")
    requests = tf.where(is_setting, replace(requests, f"(?: {en.FILLER})* $", "") + before, requests)
    requests = tf.where(is_foreign, replace(words, rf" (?:{qw.FOREIGN_ASK}|{qw.FOREIGN_FILLER})\b", ""), requests)

    items, question_of = lists.split(requests)
    readings, unread = qualifiers.read(items, tf.gather(~subject.asks(words) & matches(words, " the .*"), question_of))
    place = tf.range(tf.size(items, tf.int64)) - tf.searchsorted(question_of, question_of, out_type=tf.int64)
    is_kept = (place < MOST_KINDS) & matches(readings.noun, r".*\p{L}.*")
    is_kept &= (place == 0) | ~matches(items, " (?:but .*|[^ ]+ (?:out |off )?the .*)")  # ", skip the rest"

    def joined(parts: Tensor, is_wanted: Tensor, separator: str) -> Tensor:
        own, owners = tf.boolean_mask(parts, is_wanted), tf.boolean_mask(question_of, is_wanted)
        return tf.strings.unsorted_segment_join(own, owners, tf.size(questions), separator)

    unread = tf.where(is_kept, unread, tidy(items))
    is_new = (place == 0) | (unread != tf.roll(unread, 1, axis=0))  # The items of a list may share their words.
    ignored = tidy(tf.where(is_setting, "", before) + " " + joined(unread, is_new, " "))
    ignored = tf.where(is_foreign, tidy(lists.without_commas(words)), ignored)
    flags = tf.where(has_words(ignored), HAS_UNREAD_WORDS, "") + tf.where(is_foreign, IS_FOREIGN, "")
    readings = readings._replace(flags=readings.flags + tf.gather(flags, question_of))
    reading = joined(tf.strings.join(list(readings), BETWEEN_FIELDS), is_kept, BETWEEN_KINDS)
    subjects = joined(readings.label, is_kept, BETWEEN_SUBJECTS)
    error = subject.why_refused(questions, subjects, is_foreign | subject.is_request(words))
    parts = (tf.where(error == "", replace(own, _AMPERSAND, "&"), "") for own in (subjects, ignored, reading))
    return {"subject": next(parts), "ignored": next(parts), "reading": next(parts), "error": error}


def _with_brands_tied(text: Tensor) -> Tensor:
    """Capitals show that "Red Bull cans" has no colour, and the lack of spaces that "M&Ms" is no list."""
    text = replace(text, r"\b(\pL{1,2})&(\pL)((?:'?[sS])?)\b", rf"\1{_AMPERSAND}\2\3")
    capitalised = rf"\b((?i:{qw.COLOUR}|{qw.SIDE})) (\p{{Lu}}\p{{Ll}}+ \p{{Ll}})"
    is_brand = matches(text, r"(?s).*\b\p{Lu}\p{Ll}+ \p{Lu}\p{Ll}+ \p{Ll}.*")
    is_brand &= ~matches(text, rf"(?si).*\b(?:{qw.COLOUR}|{qw.SIDE}) {en.PLURAL}(?: {en.ENDS_PHRASE}\b.*|\W*)")
    return tf.where(is_brand, replace(text, capitalised, rf"\1{_TIE}\2"), text)


@functools.lru_cache(maxsize=4096)
def understand(question: str) -> Mapping[str, str]:
    """Parses one question. Raises `QuestionError` if it asks for no count."""
    return subject.parse_one(_parse_in_graph, question)


def parse_all(questions: Sequence[str]) -> dict[str, list[str]]:
    parts = _parse_in_graph(tf.constant([question.encode(errors="replace") for question in questions], tf.string))
    return {name: [text.decode() for text in texts.numpy()] for name, texts in parts.items()}


_parse_in_graph = graph(parse, [tf.TensorSpec([None], tf.string)])


def fields(kinds: Tensor) -> qualifiers.Reading:
    """Takes apart the readings `(B,)` of single kinds. That of a list gives its first kind's fields."""
    number = len(qualifiers.Reading._fields)
    parts = tf.strings.split(replace(kinds, f"{BETWEEN_KINDS}.*", ""), BETWEEN_FIELDS).to_tensor(shape=(None, number))
    return qualifiers.Reading(*tf.unstack(parts, number, axis=1))


def class_names(question: str) -> dict[str, str]:
    """Returns for each kind's label a name that has its qualifiers too, such as "person not with helmets"."""
    names = {}
    for kind in understand(question)["reading"].split(BETWEEN_KINDS):
        read = qualifiers.Reading(*kind.split(BETWEEN_FIELDS))
        denied = ((qualifiers.NEGATES_COLOUR, read.colours), (qualifiers.NEGATES_CONDITION, read.condition))
        parts = [f"not {own}" if flag in read.flags else own for flag, own in (*denied, ("-", read.place))]
        more = [own for own in parts if not set(own.split()) - {"not"} <= set(read.label.split())]
        names[read.label] = read.label if read.label in names else " ".join([read.label, *more])
    return names


def kinds_of_qualifier(questions: Sequence[str]) -> dict[str, list[bool]]:
    """For each kind of qualifier, says which of the questions have one."""
    readings = parse_all(questions)["reading"]
    read = qualifiers.Reading(*map(np.asarray, fields(tf.constant(readings, tf.string))))
    found = {
        "colour": read.colours != b"",
        "place": read.place != b"",
        "state or action": (read.condition != b"") & (read.other == b""),
        "relation": read.other != b"",
        "negation": matches(read.flags, f".*[{qualifiers.NEGATES_COLOUR}{qualifiers.NEGATES_CONDITION}].*"),
        "list": [BETWEEN_KINDS in reading for reading in readings],
        "unread words": matches(read.flags, f".*{HAS_UNREAD_WORDS}.*"),
    }
    return {name: np.asarray(has_it, bool).tolist() for name, has_it in found.items()}


def looks_foreign(question: str) -> bool:
    """Says whether a question seems not to be English. A lone noun in plain Latin letters passes for English."""
    return bool(_looks_foreign([question.encode(errors="replace")]))


@graph_of(tf.TensorSpec((1,), tf.string))
def _looks_foreign(question: Tensor) -> Tensor:
    return _is_foreign(subject.to_words(subject.readable(question)))[0]


def _is_foreign(words: Tensor) -> Tensor:
    words = replace(words, f" {qw.LOANWORD} ", " ")
    has_other_script = matches(words, r".*[^\P{L}\p{Latin}].*")
    sounds_foreign = matches(words, rf".* (?:{qw.FOREIGN_ASK} .+|gibt es .*|y a-t-il .*)|.*[^\x00-\x7f].*")
    return has_other_script | (sounds_foreign & ~subject.asks(words))
