"""Which lesson answers a question about a photograph, and how far it can be trusted there."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfcount.backbones.detector import Patches
from tfcount.text import qualifiers, whole_question
from tfcount.text.patterns import replace, tidy
from tfcount.types import Tensor

UNTESTED = 0.45  # What is left of the confidence outside what a lesson was tested on. The answer then says "about".
# Photographs of one survey have scenes with cosines of 0.85 or more to their mean, and those of another about 0.4.
_LIKENESS_MARGIN, _ALWAYS_ALIKE = 0.15, 0.7


class Choice(NamedTuple):
    row: Tensor  # int32
    is_taught: Tensor  # There is a lesson for the noun,
    is_exact: Tensor  # for all that the question asks,
    applies: Tensor  # and the photograph is like the lesson's.


def keys(kinds: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the lessons that could answer each kind's reading: one for all that it asks, and one for its noun.

    What was taught with unread words, as in "tomatoes that are ripe", must not answer for the noun alone.
    """
    read = whole_question.fields(kinds)
    meant = qualifiers.NEGATES_COLOUR + qualifiers.NEGATES_CONDITION + whole_question.HAS_UNREAD_WORDS
    noun, condition = map(_loosely, (read.noun, read.condition))
    return tf.strings.join([noun, read.colours, condition, replace(read.flags, f"[^{meant}]", "")], "|"), noun + "|||"


def _loosely(words: Tensor) -> Tensor:
    """A class's name need not be English that has a singular: "type 1s", "hard-hats", "larvae"."""
    return tidy(replace(replace(" " + words + " ", "-| (?:a|an|the) (.)", r" \1"), "s |(a)e ", r"\1 "))


def scene(whole: Patches) -> Tensor:
    """Returns a photograph's mean class embedding, at unit length."""
    return tf.math.l2_normalize(tf.reduce_mean(whole["embeddings"], axis=(0, 1)))


def domain(scenes: np.ndarray) -> tuple[np.ndarray, float]:
    """Returns a lesson's scene, given its photographs', and the least cosine to it that is within its domain."""
    mean = scenes.mean(axis=0) / np.linalg.norm(scenes.mean(axis=0))
    return mean, min(float((scenes @ mean).min()) - _LIKENESS_MARGIN, _ALWAYS_ALIKE)


def keys_of(lessons: Sequence[Mapping[str, Any]]) -> np.ndarray:
    """Returns, for each lesson, the two values of `keys` that it answers to."""
    readings = whole_question.parse_all([lesson["question"] for lesson in lessons])["reading"]
    today = [key.decode() for key in keys(tf.constant(readings, tf.string))[0].numpy()]
    return np.array([(key, own.get("key", key)) for key, own in zip(today, lessons, strict=True)], object)


def choose(kind: Tensor, whole: Patches, known: np.ndarray, scenes: Tensor, least_likeness: Tensor) -> Choice:
    """`known` is from `keys_of`."""
    is_exact, is_of_noun = (tf.reduce_any(tf.equal(known, key), axis=1) for key in keys(kind))
    is_taught = tf.reduce_any(is_exact | is_of_noun)
    leads = tf.linalg.matvec(scenes, scene(whole)) - least_likeness
    fits = 2 * tf.cast(is_exact, tf.float32) + tf.cast(is_of_noun, tf.float32)
    row = tf.argmax(fits + 0.1 * leads, output_type=tf.int32)  # One question may have lessons on several surveys.
    return Choice(row, is_taught, tf.reduce_any(is_exact), is_taught & (leads[row] >= 0))


def beyond(count: Tensor, most: Tensor) -> Tensor:
    """Returns how much further a range reaches, down and up, for more objects than a lesson has seen.

    They hide each other there in ways that it has not learned, so its count is mostly too low.
    """
    return tf.nn.relu(tf.cast(count, tf.float32) - most) * (0.15, 0.7)
