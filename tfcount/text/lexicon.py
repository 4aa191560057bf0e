"""Says what each word can be, in stock TensorFlow ops. tools/word_classes.py writes the classes from WordNet."""

import functools
import gzip
from pathlib import Path

import numpy as np
import tensorflow as tf

from tfcount.text import english as en
from tfcount.text import nouns
from tfcount.text.patterns import matches, replace
from tfcount.types import Tensor

FILE = Path(__file__).with_name("word_classes.txt.gz")

NOUN, ADJECTIVE, PLURAL = "N", "A", "P"
ACTION = "V"  # The -ing form of something that a body does
NO_NAME = "X"  # A verb, an adverb or a function word, which no name holds
LINK = "K"  # "of", or a possessive
THING, MAY_BE_SEEN = "T", "S"  # A noun whose commonest sense is visible, or any sense
NATURAL = "L"  # Mostly an animal, a plant, a food or a natural object
MEASURE, MAY_MEASURE = "M", "Q"  # "percentage" is only a measure, and "weight" also a thing.
COMPOUND = "C"  # It makes a noun with the next word, as in "right angle".

_BUCKETS = 2**62


def word(*classes: str, text: str = "[^ /]+", lacking: str = "") -> str:
    """Returns a pattern for one word of `tagged`, which has any of the `classes`, and none that it is `lacking`."""
    other = f"[^ {lacking}]*"
    return f"(?: (?:{text})/{other}" + (f"[{''.join(classes)}]{other})" if classes else ")")


def tagged(phrases: Tensor) -> Tensor:
    """Puts a slash and its classes after each word, as in " red/NA cars/NSTP ". An unknown word has none."""
    words = tf.strings.split(phrases)
    flat, singular = words.values, nouns.singular(words.values)
    is_last = tf.range(tf.size(flat, tf.int64)) + 1 == tf.gather(words.row_limits(), words.value_rowids())
    following = tf.roll(singular, -1, 0)
    own, of_singular, spaced, closed = _look_up([flat, singular, flat + "_" + following, flat + following])
    is_plural = (singular != flat) & matches(of_singular, f".*{NOUN}.*")
    classes = tf.where(is_plural, replace(of_singular, ADJECTIVE, "") + PLURAL, own)
    classes = tf.where(matches(flat, en.FUNCTION_WORD), NO_NAME, classes)
    classes = tf.where(matches(flat, "of|and|or") | (matches(flat, ".*'s") & ~is_last), LINK, classes)
    classes += tf.where(matches(spaced + closed, f".*{NOUN}.*") & ~is_last, COMPOUND, "")
    return tf.strings.reduce_join(words.with_values(" " + flat + "/" + classes), axis=1) + " "


def untagged(phrases: Tensor) -> Tensor:
    return replace(phrases, "/[A-Z]*", "")


def _look_up(words: list[Tensor]) -> list[Tensor]:
    """Goes by hashes, since a lookup table would be one more thing for an export to initialise."""
    hashes, lines, classes = _table()
    wanted = tf.strings.to_hash_bucket_fast(tf.concat(words, axis=0), _BUCKETS)
    places = tf.minimum(tf.searchsorted(hashes, wanted), hashes.shape[0] - 1)
    found = tf.gather(classes, tf.cast(tf.gather(lines, places), tf.int32))
    return tf.split(tf.where(tf.gather(hashes, places) == wanted, found, ""), len(words))


@functools.cache
def _table() -> tuple[np.ndarray, np.ndarray, list[str]]:
    lines = [line.split() for line in gzip.decompress(FILE.read_bytes()).decode().splitlines()]
    with tf.init_scope():
        hashes = tf.strings.to_hash_bucket_fast([own for line in lines for own in line[1:]], _BUCKETS).numpy()
    numbers = np.repeat(np.arange(len(lines), dtype=np.uint8), [len(line) - 1 for line in lines])
    order = np.argsort(hashes)
    return hashes[order], numbers[order], [line[0] for line in lines]
