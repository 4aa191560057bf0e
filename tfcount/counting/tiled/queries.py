"""Turns the reading of one kind of thing into the numbers that the head takes."""

import enum
from collections.abc import Callable
from typing import TypedDict

import tensorflow as tf

from tfcount.text import nouns, qualifier_words, qualifiers, whole_question
from tfcount.text.patterns import matches, replace
from tfcount.types import Tensor

NUM_COLOURS = len(qualifier_words.COLOURS)
_NOUN_WORDS, _CONDITION_WORDS = 3, 8
_MIDDLE = (1 / 3, 2 / 3)


class Flag(enum.IntEnum):
    """The columns of `Wording["flags"]`."""

    NEGATES_COLOUR = 0
    NEGATES_CONDITION = 1
    HAS_CONDITION = 2
    HAS_OTHER = 3  # The condition names another object.
    SINGLES_OUT = 4  # "the man in green"
    WANTS_OUTERMOST = 5  # "the left giraffe"
    HAS_UNREAD_WORDS = 6
    IS_FOREIGN = 7


class Wording(TypedDict):
    noun_words: Tensor  # int32 (B, 3): the last words of the name, from its end, by their hashes, padded with 0
    condition_words: Tensor  # int32 (B, 8)
    colours: Tensor  # (B, colours), 1 for each that is asked for
    other_colours: Tensor  # (B, colours)
    place: Tensor  # (B, 4), the part of the photograph that is asked about
    line: Tensor  # int32 (B, 2): what `lines.select` takes, with the number 0 where no row or column is asked about
    flags: Tensor  # (B, flags)


class Query(Wording):
    noun: Tensor  # (B, prompts, Q)
    phrase: Tensor  # (B, Q): the noun with its condition, or zeros
    other: Tensor  # (B, Q), or zeros


def wording(kinds: Tensor, buckets: int) -> tuple[Wording, Tensor]:
    """Returns what needs no text tower, and the texts `(B, 3)` that do: the noun, the phrase and the other noun."""
    read = whole_question.fields(kinds)

    def has(letter: str) -> Tensor:
        return matches(read.flags, f".*{letter}.*")

    is_placed, has_condition = read.place != "", read.condition != ""
    flags = {
        Flag.NEGATES_COLOUR: has(qualifiers.NEGATES_COLOUR),
        Flag.NEGATES_CONDITION: has(qualifiers.NEGATES_CONDITION),
        Flag.HAS_CONDITION: has_condition,
        Flag.HAS_OTHER: read.other != "",
        Flag.SINGLES_OUT: has(qualifiers.SINGLES_OUT) & ~is_placed,
        Flag.WANTS_OUTERMOST: has(qualifiers.SINGLES_OUT) & is_placed,
        Flag.HAS_UNREAD_WORDS: has(whole_question.HAS_UNREAD_WORDS),
        Flag.IS_FOREIGN: has(whole_question.IS_FOREIGN),
    }
    name = tf.reverse(tf.strings.split(replace(read.noun, " of (.*)", r"_of \1")), axis=[1])
    condition = tf.strings.split(replace(read.condition, r"\b(?:a|an|the|their|his|her|its|this|that)\b", ""))
    (left, right), (top, bottom) = (
        _extent(read.place, "left", "right"),
        _extent(read.place, "top|upper", "bottom|lower"),
    )
    is_middle = matches(read.place, ".*(?:middle|cent).*") & (right - left == 1)
    left, right = tf.where(is_middle, _MIDDLE[0], left), tf.where(is_middle, _MIDDLE[1], right)
    line = replace(read.place, r"^(?:(?:row|column) (-?)(\d+)|.*)$", r"\10\2")
    numbers: Wording = {
        "noun_words": _hashes(name, _NOUN_WORDS, buckets),
        "condition_words": _hashes(
            condition.with_values(nouns.singular(condition.values) + "?"), _CONDITION_WORDS, buckets
        ),
        "colours": _colours(read.colours),
        "other_colours": _colours(read.other_colours),
        "place": tf.stack([left, top, right, bottom], axis=1),
        "line": tf.stack([tf.where(matches(read.place, "row.*"), 1, 0), tf.strings.to_number(line, tf.int32)], axis=1),
        "flags": tf.cast(tf.stack([flags[flag] for flag in Flag], axis=1), tf.float32),
    }
    phrase = tf.where(has_condition, read.noun + " " + read.condition, "")
    return numbers, tf.stack([read.noun, phrase, read.other], axis=1)


def query(
    numbers: Wording, texts: Tensor, with_prompts: Callable[[Tensor], Tensor], alone: Callable[[Tensor], Tensor]
) -> Query:
    """`with_prompts` gives texts' `(B, prompts, Q)`, and `alone` their `(B, Q)` without any prompt."""
    noun, phrase, other = tf.unstack(texts, 3, axis=1)
    return {
        **numbers,
        "noun": with_prompts(noun),
        "phrase": alone(phrase) * numbers["flags"][:, Flag.HAS_CONDITION, None],
        "other": with_prompts(other)[:, 0] * numbers["flags"][:, Flag.HAS_OTHER, None],
    }


def is_qualified(words: Wording) -> Tensor:
    is_placed = tf.reduce_any(words["place"] != (0.0, 0.0, 1.0, 1.0), axis=1)
    return is_placed | (tf.reduce_max(words["colours"], axis=1) + words["flags"][:, Flag.HAS_CONDITION] > 0)


def are_placed(words: Wording, boxes: Tensor) -> Tensor:
    """Says which of `boxes (B, N, 4)`, in 0-1 of the photograph, lie in the part that is asked about."""
    centres, place = (boxes[..., :2] + boxes[..., 2:]) / 2, words["place"][:, None]
    is_within = tf.reduce_all((centres >= place[..., :2]) & (centres < place[..., 2:]), axis=-1)
    return is_within | (words["flags"][:, Flag.WANTS_OUTERMOST, None] > 0)


def _hashes(words: tf.RaggedTensor, width: int, buckets: int) -> Tensor:
    ids = tf.cast(tf.strings.to_hash_bucket_fast(words.values, buckets), tf.int32) + 1
    return words.with_values(ids).to_tensor(shape=(None, width))


def _colours(words: Tensor) -> Tensor:
    named = [matches(words, rf".*\b{names}\b.*") for names in qualifier_words.COLOUR_NAMES]
    return tf.cast(tf.stack(named, axis=1), tf.float32)


def _extent(place: Tensor, first: str, second: str) -> tuple[Tensor, Tensor]:
    return tf.where(matches(place, f".*(?:{second}).*"), 0.5, 0.0), tf.where(
        matches(place, f".*(?:{first}).*"), 0.5, 1.0
    )
