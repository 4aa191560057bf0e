"""Counts the absent things that sampled captions name, in stock TensorFlow ops, as a cost in self-critical training."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from tfcount.formats.examples import RegionCaption
from tfcount.text import coco_words
from tfcount.text.vocabulary import UNKNOWN, Vocabulary
from tfcount.types import Tensor


class AbsentThings:
    """Reads names as `coco_words.mentions` does, but overlooks words such as "orange", which may describe the next."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        names = coco_words.classes_by_name()
        self._things = [None, *sorted(set(filter(None, names.values())))]
        plain = {name: self._things.index(own) for name, own in names.items() if name not in coco_words.MAY_DESCRIBE}
        self._of_word = np.array([plain.get(word, 0) for word in vocabulary.words], np.int32)
        pairs = [[*vocabulary.encode(name.split()), thing] for name, thing in plain.items() if " " in name]
        self._pairs = np.array([row for row in pairs if UNKNOWN not in row[:2]], np.int32).reshape(-1, 3).T

    def label(self, captions: Sequence[Sequence[str]], objects: Sequence[RegionCaption]) -> np.ndarray:
        """Says of each class whether it is absent. Without labelled objects, none is known to be."""
        present = {None, *(own.thing for words in captions for own in coco_words.mentions(words))}
        present |= {coco_words.classes_by_name().get(own.text) for own in objects}
        return np.array([bool(objects) and thing not in present for thing in self._things], np.float32)

    def __call__(self, token_ids: Tensor, is_absent: Tensor) -> Tensor:
        """Takes `token_ids (B, C, T)`, padded with -1, and a batch of labels. Returns `(B, C)`."""
        words, (firsts, seconds, things) = tf.maximum(token_ids, 0), self._pairs
        following = tf.pad(words[..., 1:], [(0, 0), (0, 0), (0, 1)])
        is_pair = tf.cast((words[..., None] == firsts) & (following[..., None] == seconds), tf.int32)
        starts = tf.reduce_sum(is_pair, axis=-1)
        is_alone = starts + tf.roll(starts, 1, axis=-1) == 0
        named = tf.where(is_alone, tf.gather(self._of_word, words), tf.reduce_sum(is_pair * things, axis=-1))
        return tf.reduce_sum(tf.gather(tf.cast(is_absent, tf.float32), named, batch_dims=1), axis=-1)
