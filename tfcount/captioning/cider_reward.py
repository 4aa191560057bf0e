"""CIDEr-D in TensorFlow ops, so that a self-critical step samples, scores and learns in one graph."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfcount.measures.caption_measures import CIDER_SCALE, CIDER_SIGMA, MAX_ORDER, document_frequencies
from tfcount.types import Tensor

# An n-gram's key has its ids, plus one, as digits in this base. A 4-gram's wraps around int64, and acts as a hash.
_BASE = 1_000_003


class CiderReward:
    """Scores token ids as `metrics.captions.cider` does, with n-grams weighted by their rarity in `corpus`.

    Args:
        corpus: For each training image, the token ids of its references.
    """

    def __init__(self, corpus: Sequence[Sequence[Sequence[int]]]) -> None:
        frequencies = document_frequencies(corpus)
        # An n-gram of one image weighs as much as one of none, so it need not be listed.
        weights = {_key(ngram): math.log(len(corpus) / count) for ngram, count in frequencies.items() if count > 1}
        keys = sorted(weights) or [0]
        self._keys = tf.constant(np.array(keys, np.int64))
        self._weights = tf.constant([weights.get(key, 0.0) for key in keys], tf.float32)
        self._unlisted_weight = math.log(len(corpus))

    def __call__(self, candidates: Tensor, references: Tensor) -> Tensor:
        """`(B, C, T)` and `(B, R, L)`, both padded with -1, to `(B, C)`. A reference may be all padding."""
        ours, theirs = self._ngrams(candidates), self._ngrams(references)
        # How often each reference has the n-gram at each position: (B, C, R, order, T). TensorFlow broadcasts 5 axes.
        their_counts = tf.stack(
            [_occurrences(ours["keys"], keys[:, None]) for keys in tf.unstack(theirs["keys"], axis=1)], axis=2
        )
        our_counts, weights = ours["counts"][:, :, None], ours["weights"][:, :, None]
        # An n-gram that occurs k times is met at k positions, so each gets 1/k of its term.
        shared = tf.reduce_sum(tf.minimum(our_counts, their_counts) * their_counts * weights**2 / our_counts, axis=-1)
        cosines = tf.math.divide_no_nan(shared, ours["norms"][:, :, None] * theirs["norms"][:, None])
        gaps = ours["lengths"][:, :, None] - theirs["lengths"][:, None]
        scores = tf.reduce_mean(cosines, axis=-1) * tf.exp(-(gaps**2) / (2 * CIDER_SIGMA**2))
        number = tf.reduce_sum(tf.sign(theirs["lengths"]), axis=-1, keepdims=True)
        return CIDER_SCALE * tf.reduce_sum(scores, axis=-1) / number

    def _ngrams(self, token_ids: Tensor) -> dict[str, Tensor]:
        """For the n-gram of each order that starts at each position, `(B, C, order, T)`: its key, count and weight."""
        length = token_ids.shape[-1]
        digits = tf.pad(tf.cast(token_ids, tf.int64) + 1, [(0, 0), (0, 0), (0, MAX_ORDER - 1)])
        key, all_keys, all_real = tf.constant(0, tf.int64), [], []
        for order in range(MAX_ORDER):
            key = key * _BASE + digits[..., order : order + length]
            all_keys.append(key)
            all_real.append(digits[..., order : order + length] > 0)
        is_real = tf.stack(all_real, axis=2)
        keys = tf.where(is_real, tf.stack(all_keys, axis=2), 0)
        counts = _occurrences(keys, keys)
        weights = tf.where(is_real, self._weight_of(keys), 0.0)
        return {
            "keys": keys,
            "counts": counts,
            "weights": weights,
            "norms": tf.sqrt(tf.reduce_sum(counts * weights**2, axis=-1)),
            "lengths": tf.reduce_sum(tf.cast(token_ids >= 0, tf.float32), axis=-1),
        }

    def _weight_of(self, keys: Tensor) -> Tensor:
        """Binary search, written out because XLA has no hash table."""
        size, index = self._keys.shape[0], tf.zeros_like(keys, tf.int32)
        for power in reversed(range(size.bit_length())):
            further = tf.minimum(index + 2**power, size - 1)
            index = tf.where(tf.gather(self._keys, further) <= keys, further, index)
        return tf.where(tf.gather(self._keys, index) == keys, tf.gather(self._weights, index), self._unlisted_weight)


def _occurrences(keys: Tensor, among: Tensor) -> Tensor:
    return tf.reduce_sum(tf.cast(keys[..., :, None] == among[..., None, :], tf.float32), axis=-1)


def _key(ngram: Sequence[Any]) -> int:
    key = 0
    for token in ngram:
        key = key * _BASE + token + 1
    return (key + 2**63) % 2**64 - 2**63
