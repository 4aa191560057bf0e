"""An adapter: a residual on every patch's logit, greedy picks among the patches, and how sure their number is."""

from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from tfcount.counting.tiled.evidence_v1.network import RULED_OUT, Order, margins_when_picked
from tfcount.layers import geometry
from tfcount.types import Detections, Tensor

_SAME_OBJECT, _FULL_EFFECT = 0.45, 12.0  # A pick lowers the logits of regions with about this IoU or more, by this.
_SHARPNESS = 20
_SURE = 8.0  # The head's logits are squashed to within this.
_FEATURE_SCALE, _EVIDENCE_SCALE, _BIAS_SCALE = 8, 2, 3  # These let one learning rate suit every weight.
_UNSEEN_SHARE, _LEAST_VARIANCE = 0.05, 0.05
_NINE_IN_TEN = 1.645  # Standard deviations


class AdapterInputs(NamedTuple):
    """The patches of some tiles."""

    features: Tensor  # (V, N, D)
    evidence: Tensor  # (V, N, E)
    prior: Tensor  # (V, N): the head's log-odds that it is a further object of the noun's kind


class Residuals(keras.layers.Layer):
    """`number` small networks, each of which adds a residual to a patch's base logit. They start at zero.

    The base logit is the head's if `trusts_head` is 1, and otherwise the detector's, above `threshold`.
    In a model each is a lesson. In training they are the copies of one lesson that cross-validation needs.
    """

    def __init__(self, number: int, feature_width: int, evidence_width: int, units: int, **kwargs: Any) -> None:
        super().__init__(autocast=False, **kwargs)

        def weight(name: str, *shape: int, start: Any = "zeros", trainable: bool = True) -> keras.Variable:
            return self.add_weight((number, *shape), start, trainable=trainable, autocast=False, name=name)

        self.feature_mean = weight("feature_mean", feature_width, trainable=False)
        self.feature_scale = weight("feature_scale", feature_width, start="ones", trainable=False)
        self.evidence_mean = weight("evidence_mean", evidence_width, trainable=False)
        self.trusts_head, self.threshold = (weight(name, trainable=False) for name in ("trusts_head", "threshold"))
        self.on_features, self.on_evidence = weight("on_features", feature_width), weight("on_evidence", evidence_width)
        self.to_hidden = weight("to_hidden", feature_width, units, start=keras.initializers.RandomNormal(stddev=0.2))
        self.on_hidden, self.on_prior, self.bias = weight("on_hidden", units), weight("on_prior"), weight("bias")
        self.built = True

    def call(self, inputs: AdapterInputs, which: Tensor) -> Tensor:
        """Returns the logits `(K, V, N)` of the networks `which (K,)`. Copies must share their means and scales."""

        def own(variable: keras.Variable) -> Tensor:
            return tf.gather(variable.value, which)

        features = tf.cast(inputs.features, tf.float32) - own(self.feature_mean)[0]
        features /= _FEATURE_SCALE * own(self.feature_scale)[0]
        evidence = (inputs.evidence - own(self.evidence_mean)[0]) / _EVIDENCE_SCALE
        hidden = tf.nn.silu(tf.einsum("vnd,kdu->vnku", features, own(self.to_hidden)))
        correction = tf.reduce_sum(hidden * own(self.on_hidden), axis=-1) + _BIAS_SCALE * own(self.bias)
        correction += tf.einsum("vnd,kd->vnk", features, own(self.on_features))
        correction += tf.einsum("vne,ke->vnk", evidence, own(self.on_evidence))
        of_head, trust = _SURE * tf.tanh(inputs.prior[..., None] / _SURE), own(self.trusts_head)
        first = trust * of_head + (1 - trust) * 2 * (inputs.evidence[..., :1] - own(self.threshold))
        return tf.transpose(first + own(self.on_prior) * of_head + correction, (2, 0, 1))

    def set_up(self, some: AdapterInputs, objects_per_tile: float) -> None:
        """Fits what is not trained to some tiles' arrays.

        A head that is far off takes other things for these. From counts alone, a lesson would learn to pick
        the right number of those.
        """
        features, logits = np.array(some.features, np.float32), some.evidence[..., 0]
        ratio = tf.sigmoid(some.prior).numpy().sum(axis=1).mean() / objects_per_tile
        for variable, value in (
            (self.feature_mean, features.mean(axis=(0, 1))),
            (self.feature_scale, features.std(axis=(0, 1)) + 1e-3),
            (self.evidence_mean, some.evidence.mean(axis=(0, 1))),
            (self.trusts_head, float(0.5 < ratio < 2)),
            (self.threshold, np.quantile(logits, max(1 - objects_per_tile / logits.shape[1], 0))),
        ):
            variable.assign(np.broadcast_to(value, variable.shape))

    def penalty(self) -> Tensor:
        """Returns how far each network is from changing nothing, `(number,)`."""
        weights = ((self.on_features, 1), (self.on_hidden, 0.25), (self.on_evidence, 3))
        return 12 * tf.square(self.on_prior) + sum(share * tf.reduce_sum(tf.square(own), 1) for own, share in weights)


def order(logits: Tensor, boxes: Tensor, number: Tensor, favour: Tensor = 0.0) -> tuple[Order, Tensor]:
    """Runs IRLC on the `number` patches with the best `logits (B, N)` and `favour`. Also returns their indices."""
    logits = tf.where(geometry.areas(boxes) > 0, logits, RULED_OUT)
    chosen = tf.math.top_k(logits + favour, number).indices
    logits, boxes = (tf.gather(values, chosen, batch_dims=1) for values in (logits, boxes))
    iou = geometry.overlaps(boxes, boxes)[0]
    interactions = tf.where(iou > 0, -_FULL_EFFECT * tf.sigmoid(_SHARPNESS * (iou - _SAME_OBJECT)), 0.0)
    margins = margins_when_picked(logits, interactions)
    own = tf.zeros_like(chosen) + tf.range(number)
    unsorted = Order(indices=own, margins=margins, boxes=boxes, presence=tf.sigmoid(margins), interactions=interactions)
    return with_margins(unsorted, margins), chosen


def with_margins(picks: Order, margins: Tensor) -> Order:
    """Sorts the picks by new `margins`."""
    margins, turns = tf.math.top_k(margins, margins.shape[1] or tf.shape(margins)[1])
    indices, boxes, presence = (
        tf.gather(values, turns, batch_dims=1) for values in (picks["indices"], picks["boxes"], picks["presence"])
    )
    return Order(indices=indices, margins=margins, boxes=boxes, presence=presence, interactions=picks["interactions"])


def variance(chances: Tensor) -> Tensor:
    """The variance of the picks' number if they were independent, with a little more for what no pick shows."""
    return tf.reduce_sum(chances * (1 + _UNSEEN_SHARE - chances), axis=-1) + _LEAST_VARIANCE


def decode(picks: Order, deviation: Tensor) -> Detections:
    """Counts as many picks as are expected to be right. Their number is taken as normal, and `deviation` scales it."""
    chances = tf.sigmoid(picks["margins"])
    expected, spread = tf.reduce_sum(chances, axis=1), deviation * tf.sqrt(variance(chances))
    edges = tf.range(tf.shape(chances)[1] + 1, dtype=tf.float32) + 0.5
    cumulative = tf.math.erf((edges - expected[:, None]) / (spread[:, None] * 2**0.5))
    probabilities = (cumulative - tf.pad(cumulative[:, :-1], ((0, 0), (1, 0)), constant_values=-1.0)) / 2
    low, count, high = (
        tf.cast(tf.round(tf.nn.relu(expected + side * _NINE_IN_TEN * spread)), tf.int32) for side in (-1, 0, 1)
    )
    found: Detections = {"count": count, "boxes": picks["boxes"], "scores": chances, "low": low, "high": high}
    return {
        **found,
        "confidence": tf.gather(probabilities, count, batch_dims=1),
        "count_probabilities": probabilities,
        "presence": chances,
        "crowding": tf.zeros_like(expected),
    }
