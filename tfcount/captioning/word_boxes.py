"""Turns a word's attention into a box around what it names."""

from typing import Any

import keras
import numpy as np
from keras import ops

from tfcount.layers import geometry
from tfcount.text import coco_words
from tfcount.text.vocabulary import Vocabulary
from tfcount.types import Shape, Tensor

_SHARE_OF_PEAK = 0.5


def around_attention(attention: Tensor, boxes: Tensor) -> Tensor:
    """Encloses the regions `(B, N, 4)` that have at least half of a word's highest `attention (B, T, N)`."""
    is_lit = (attention >= _SHARE_OF_PEAK * ops.max(attention, axis=-1, keepdims=True))[..., None]
    starts, ends = ops.where(is_lit, boxes[:, None, :, :2], 1.0), ops.where(is_lit, boxes[:, None, :, 2:], 0.0)
    return ops.concatenate([ops.min(starts, axis=2), ops.max(ends, axis=2)], axis=-1)


class WordBoxes(keras.layers.Layer):
    """Outlines the object that a word names. It is taught by COCO's boxes, and so serves the names of COCO's classes.

    Each region says where each of the four edges lies, and how sure it is. An edge is the mean of those votes, weighted
    by that and by the word's attention to the region.

    Attributes:
        is_object: Whether each word of the vocabulary ends the name of a class.
    """

    def __init__(self, units: int, vocabulary: Vocabulary, **kwargs: Any) -> None:
        super().__init__(autocast=False, **kwargs)
        names = {name.rpartition(" ")[2] for name, thing in coco_words.classes_by_name().items() if thing}
        self.is_object = np.array([word in names for word in vocabulary.words])
        dense = keras.layers.Dense
        self.from_region, self.from_word = dense(units, name="from_region"), dense(2 * units, name="from_word")
        self.from_place = dense(units, use_bias=False, name="from_place")
        self.mix, self.to_votes = (
            dense(units, "relu", name="mix"),
            dense(8, kernel_initializer="zeros", name="to_votes"),
        )

    def build(self, features_shape: Shape, words_shape: Shape) -> None:
        self.from_region.build(features_shape)
        self.from_word.build(words_shape)
        self.from_place.build((None, 7))
        for layer in (self.mix, self.to_votes):
            layer.build((None, self.from_region.units))

    def call(self, features: Tensor, words: Tensor, boxes: Tensor, attention: Tensor, region_mask: Tensor) -> Tensor:
        """Takes `features (B, N, D)`, embedded `words (B, T, E)` and `attention (B, T, N)`. Returns `(B, T, 4)`."""
        log_attention, centres = ops.log(attention + 1e-4)[..., None], (boxes[..., :2] + boxes[..., 2:])[:, None] / 2
        offsets = centres - ops.sum(attention[..., None] * centres, axis=2, keepdims=True)
        places = ops.concatenate([centres - 0.5 + 0 * offsets, offsets, ops.abs(offsets), log_attention / 12 + 0.3], -1)
        scale, shift = ops.split(self.from_word(words)[:, :, None], 2, axis=-1)
        hidden = ops.relu(self.from_region(features)[:, None] * (1 + scale) + shift + self.from_place(4 * places))
        moves, sureness = ops.split(ops.cast(self.to_votes(self.mix(hidden)), "float32"), 2, axis=-1)
        weights = ops.softmax(ops.where(region_mask[:, None, :, None], 2 * sureness + log_attention, -1e9), axis=2)
        edges = ops.sum(weights * (boxes[:, None] + moves / 4), axis=2)
        return ops.concatenate([edges[..., :2], ops.maximum(edges[..., 2:], edges[..., :2] + 0.01)], axis=-1)


def outline_loss(predicted: Tensor, true: Tensor, attention: Tensor, boxes: Tensor) -> Tensor:
    """Returns, for each word `(B, T)`, the distance of its edges, its missing overlap, and its attention elsewhere."""
    pair = (ops.reshape(own, (-1, 1, 4)) for own in (predicted, true))
    iou = ops.reshape(geometry.overlaps(*pair)[0], ops.shape(true)[:2])
    touches = ops.cast(geometry.overlaps(true, boxes)[0] > 0, "float32")
    distance = ops.sum(ops.abs(predicted - true), axis=-1)
    return distance + (1 - iou) - 0.25 * ops.log(ops.sum(attention * touches, axis=-1) + 1e-4)
