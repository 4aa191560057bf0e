"""Where IRLC's sequence of picks stops, and how sure that is."""

from typing import Any, TypedDict

import keras
import tensorflow as tf

from tfcount.counting.tiled.evidence_v1.config import EvidenceConfig
from tfcount.counting.tiled.evidence_v1.small_layers import Assembly, Perceptron, joined, weighted_mean
from tfcount.counting.tiled.queries import Flag, Query, is_qualified
from tfcount.types import Tensor

_UNITS, _SMALL_COUNTS, _SURE = 48, 13, 8.0
NEVER, _PLAIN_SCALE = -1e4, 0.7
_FEW = 6  # Up to this median, the count is simply the likeliest.
_TOLERANCE, _RELATIVE_TOLERANCE = 0.3, 0.1  # The width of the kernel that smooths higher counts' probabilities
MASS = 0.9  # What a range holds before it is calibrated
_IMPOSSIBLE = -25.0  # A margin below this is of a region that was ruled out.
_LEAST_MARGIN = -5.0  # However likely a count is for other reasons, no box with a lower margin is counted.


class Stops(TypedDict):
    count_logits: Tensor  # (B, N + 1): each count's log-probability, which mixes the next two
    if_few: Tensor  # (B, N + 1): the same, given that the tile holds few objects of the noun's kind
    if_many: Tensor  # (B, N + 1)
    many_logit: Tensor  # (B,): the log-odds that it holds many
    crowding: Tensor  # (B,): an estimate of log(1 + their number), with those that are too small to pick


class StopRule(Assembly):
    """Gives a probability to stopping after each number of picks.

    If the picks were independent, its logit would be the sum of their margins. The rule scales that sum, and adds
    what the tile and the words say: that a bus has about four wheels, or that a heap hides some of its objects.

    Training gives all of a tile's regions mostly to crowded examples, so their mere presence would suggest a crowd.
    Therefore the first `num_regions` alone decide whether there are many objects, and the count if there are not.
    """

    def __init__(self, config: EvidenceConfig, state_width: int, **kwargs: Any) -> None:
        super().__init__(autocast=False, **kwargs)
        self._first = config.num_regions
        self.drop = keras.layers.Dropout(config.dropout / 2, name="drop")
        self.estimate = Perceptron(
            state_width + config.word_units + 1, [_UNITS, 2], starts_at_zero=True, name="estimate"
        )
        self.summarize = Perceptron(state_width + 2 * config.word_units + 9, [2 * _UNITS, _UNITS], name="summarize")
        self.shape_terms = Perceptron(_UNITS, [3 + _SMALL_COUNTS], starts_at_zero=True, name="shape_terms")
        self.judge = Perceptron(4 + _UNITS, [_UNITS, 1], starts_at_zero=True, name="judge")

    def call(
        self,
        margins: Tensor,
        presence: Tensor,
        states: Tensor,
        query: Query,
        noun: Tensor,
        condition: Tensor,
        training: bool = False,
    ) -> Stops:
        """`margins`, `presence` and `states` are in the regions' own order."""
        first = slice(self._first)
        weights = tf.stop_gradient(presence[:, first])
        scene, present = weighted_mean(states[:, first], weights), _log_total(weights)
        crowding, many_logit = tf.unstack(present + self.estimate(joined(scene, noun, present)), 2, axis=1)
        many_logit = 3 * many_logit - 8

        flags = tf.gather(query["flags"], [Flag.NEGATES_CONDITION, Flag.HAS_CONDITION, Flag.SINGLES_OUT], axis=1)
        has_colour = tf.reduce_max(query["colours"], 1, True)
        facts = joined(scene, noun, condition, flags, has_colour, tf.stop_gradient(crowding[:, None]))
        if_few = self._stop(margins[:, first], presence[:, first], joined(facts, -1.0), training)
        if_few = tf.pad(if_few, ((0, 0), (0, tf.shape(margins)[1] + 1 - tf.shape(if_few)[1])), constant_values=NEVER)
        if_many = self._stop(margins, presence, joined(facts, 1.0), training)
        # Few of many objects may meet a qualifier, and no label says how many. So there the picks speak for themselves.
        if_many = tf.where(
            is_qualified(query)[:, None], _log_chances(_PLAIN_SCALE * _running_sums(margins), margins), if_many
        )
        parts = (if_few + tf.math.log_sigmoid(-many_logit[:, None]), if_many + tf.math.log_sigmoid(many_logit[:, None]))
        mixed = tf.reduce_logsumexp(tf.stack(parts), axis=0)
        return {
            "count_logits": mixed,
            "if_few": if_few,
            "if_many": if_many,
            "many_logit": many_logit,
            "crowding": crowding,
        }

    def _stop(self, margins: Tensor, presence: Tensor, facts: Tensor, training: bool) -> Tensor:
        expected, bounded = _log_total(tf.sigmoid(margins)), _bounded(margins)
        summary = tf.nn.silu(self.summarize(joined(facts, _log_total(presence), expected, bounded[:, :1] / 3)))
        summary = tf.cast(self.drop(summary, training=training), tf.float32)
        terms = self.shape_terms(summary)

        last = tf.pad(bounded, ((0, 0), (1, 0)), constant_values=_SURE)
        following = tf.pad(bounded, ((0, 0), (0, 1)), constant_values=-_SURE)
        counts = tf.range(tf.shape(last)[1])
        log_counts = tf.math.log1p(tf.cast(counts, tf.float32)) + tf.zeros_like(last)
        steps = tf.stack([last / 3, following / 3, log_counts - 1, 2 * (log_counts - expected)], axis=-1)
        # Among many objects, errors go the same way, so the sum would be far too sure.
        scale = tf.nn.softplus(terms[:, :1]) / (1 + tf.stop_gradient(tf.math.expm1(expected)) / 4)
        pull = tf.exp(tf.clip_by_value(terms[:, 1:2] - 1 + tf.stop_gradient(expected) / 2, -5.0, 6.0))
        logits = scale * tf.cumsum(last, axis=1) - pull * tf.square(log_counts - expected - terms[:, 2:3] / 2)
        logits += self.judge(joined(steps, summary[:, None]))[..., 0]
        logits += tf.matmul(terms[:, 3:], tf.one_hot(counts, _SMALL_COUNTS), transpose_b=True)
        return _log_chances(logits, margins)


def _log_total(chances: Tensor) -> Tensor:
    return tf.math.log1p(tf.reduce_sum(chances, axis=1, keepdims=True))


def _bounded(margins: Tensor) -> Tensor:
    """Returns them in the order of the picks."""
    return _SURE * tf.tanh(tf.math.top_k(margins, margins.shape[1] or tf.shape(margins)[1]).values / _SURE)


def _running_sums(margins: Tensor) -> Tensor:
    return tf.pad(tf.cumsum(_bounded(margins), axis=1), ((0, 0), (1, 0)))


def _log_chances(logits: Tensor, margins: Tensor) -> Tensor:
    return tf.nn.log_softmax(tf.where(tf.range(tf.shape(logits)[1]) <= _highest_count(margins)[:, None], logits, NEVER))


def _highest_count(margins: Tensor) -> Tensor:
    return tf.reduce_sum(tf.cast(margins > _IMPOSSIBLE, tf.int32), axis=1)


def gate_high_counts(count_logits: Tensor, mismatch: Tensor) -> Tensor:
    """Moves the share `mismatch (B,)` of every high count's probability to 0."""
    chances, counts = tf.nn.softmax(count_logits), tf.range(tf.shape(count_logits)[1])
    moved = tf.where(counts > _FEW, chances * mismatch[:, None], 0.0)
    return tf.math.log(chances - moved + tf.where(counts == 0, tf.reduce_sum(moved, 1, True), 0.0) + 1e-30)


def decide(
    count_logits: Tensor, margins: Tensor, temperature: Tensor = 1.0, mass: Tensor = MASS, zero_weight: float = 1.0
) -> Any:
    """Returns the keys of `Detections` that are about the count.

    `low` and `high` enclose the count, and the likeliest counts that together have probability `mass`.
    """
    counts = tf.range(tf.shape(count_logits)[1])
    sharp = tf.nn.softmax(count_logits)
    median = tf.reduce_sum(tf.cast(tf.cumsum(sharp, axis=1) < 0.5, tf.int32), 1, True)
    # No one of many counts is likely, so there a near miss has merit too. Or 0 would win over "about 80".
    tolerance = _TOLERANCE + _RELATIVE_TOLERANCE * tf.cast(counts, tf.float32)
    nearness = tf.exp(-0.5 * tf.square(tf.cast(counts[:, None] - counts, tf.float32) / tolerance[:, None]))
    merit = tf.where(
        median > _FEW, sharp + tf.matmul(sharp, nearness) - 2 * tf.cast(2 * counts < median, tf.float32), sharp
    )
    merit *= tf.where((counts == 0) & (median <= _FEW), float(zero_weight), 1.0)
    has_boxes = tf.pad(margins, ((0, 0), (1, 0))) > _LEAST_MARGIN
    count = tf.argmax(tf.where(has_boxes, merit, -1e9), axis=1, output_type=tf.int32)
    chances = tf.nn.softmax(count_logits / temperature)
    falling, order = tf.math.top_k(chances, tf.shape(chances)[1])
    enclosed = tf.where(tf.cumsum(falling, axis=1, exclusive=True) < mass, order, count[:, None])
    return {
        "count": count,
        "count_probabilities": chances,
        "confidence": tf.gather(chances, count, batch_dims=1),
        "low": tf.minimum(tf.reduce_min(enclosed, axis=1), count),
        "high": tf.maximum(tf.reduce_max(enclosed, axis=1), count),
    }
