"""The trained part of the head: from a tile's regions to picks, and to a probability for each count."""

from typing import Any, TypedDict

import keras
import tensorflow as tf

from tfcount.counting.tiled.evidence_v1 import region_features
from tfcount.counting.tiled.evidence_v1.config import EvidenceConfig
from tfcount.counting.tiled.evidence_v1.gates import Gates
from tfcount.counting.tiled.evidence_v1.region_features import TileRegions
from tfcount.counting.tiled.evidence_v1.small_layers import Assembly, Perceptron, joined, weighted_mean
from tfcount.counting.tiled.evidence_v1.stop_rule import StopRule, Stops
from tfcount.counting.tiled.queries import Query
from tfcount.layers import RegionScorer, geometry, selection
from tfcount.layers.interactions import Interactions
from tfcount.types import Tensor

_SUMMARY_UNITS, _CONTEXT_UNITS = 3, 24
_LAST_PICK = -4.0  # Regions below this logit are too unlikely to rule others out.
RULED_OUT = -30.0


class Order(TypedDict):
    """Every region in the order that IRLC would pick it."""

    indices: Tensor  # int32 (B, N)
    margins: Tensor  # (B, N), falling: the log-odds that the pick is a further object that the question asks for
    boxes: Tensor  # (B, N, 4)
    presence: Tensor  # (B, N): the chance that it is a further object of the noun's kind, whatever the qualifiers
    interactions: Tensor  # (B, N, N), `rho`, in the regions' own order


class Picks(Order, Stops):
    """The count says where to stop."""


class EvidenceNetwork(Assembly):
    """IRLC's scorer and greedy picks, with a classifier of their number in place of its terminal action.

    1. Each region gets a logit from its evidence, and a second opinion from its likeness to the surest regions.
    2. IRLC picks the best one, lowers the logits of those that touch it, and so on.
    3. `Gates` lower the picks that fail a qualifier. That comes last, so that a second box on an object which fails
       cannot pass in its place.
    4. `StopRule` gives each length of the sequence a probability.

    A word reaches the head as its own embedding, which is 0 until it is trained, and features through a narrow
    projection. So for a new noun the evidence decides, and that carries over from class to class.
    """

    def __init__(self, config: EvidenceConfig, feature_width: int, query_width: int, **kwargs: Any) -> None:
        super().__init__(autocast=False, **kwargs)
        self._surest, units, narrow = config.num_regions, config.units, config.projection_units
        dropout, width = keras.layers.Dropout, region_features.width(len(config.prompts))
        self.words = keras.layers.Embedding(config.word_buckets + 1, config.word_units, "zeros", name="words")
        self.drop_words = dropout(config.word_dropout, name="drop_words")
        self.drop_features = dropout(config.dropout, name="drop_features")
        self.hide_features = dropout(config.word_dropout, (None, 1, 1), name="hide_features")
        self.project_features = Perceptron(feature_width, [narrow], name="project_features")
        self.weigh_features = Perceptron(config.word_units, [narrow], name="weigh_features")
        self.encode_region = Perceptron(width + 2 * narrow, [units, units], name="encode_region")
        self.scorer = RegionScorer(units, name="scorer")
        self.first_logit = Perceptron(units, [1], name="first_logit")
        self.context = Perceptron(units, [_CONTEXT_UNITS], name="context")
        self.reconsider = Perceptron(units + _CONTEXT_UNITS + 7, [units, units // 2 + 1], name="reconsider")
        self.second_logit = Perceptron(units // 2 + 1, [1 + _SUMMARY_UNITS], name="second_logit")
        self.interactions = Interactions(config.interaction_units, name="interactions")
        self.gates = Gates(config, feature_width, query_width, name="gates")
        self.stop_rule = StopRule(config, width + units // 2 + 1, name="stop_rule")
        self._scored_width = width + units

    def build(self, shape: object = None) -> None:
        super().build()
        self.words.build()
        self.scorer.build((None, None, self._scored_width), (None, self.words.output_dim))
        self.interactions.build(
            boxes_shape=(None, None, 4), pair_features_shape=(None, None, None, 5 + 2 * _SUMMARY_UNITS)
        )

    def call(
        self, regions: TileRegions, features: Tensor, query: Query, is_placed: Tensor, training: bool = False
    ) -> Picks:
        """`features (B, N, D)` are the regions'. `is_placed (B, N)` is false outside the place that is asked about."""
        noun, condition = (self._embed(ids, training) for ids in (query["noun_words"], query["condition_words"]))
        states, logits, summaries = self._score(regions, features, noun, training)
        is_real = geometry.areas(regions["boxes"]) > 0
        logits = tf.where(is_real, logits, RULED_OUT)
        interactions = self._interactions(regions, logits, summaries)
        margins = margins_when_picked(logits, interactions)
        presence = tf.sigmoid(margins)
        passes = self.gates(regions, features, query, noun, condition, tf.stop_gradient(presence), training=training)
        margins = tf.where(is_real & is_placed, log_odds_of_both(margins, passes), RULED_OUT)
        stops: Stops = self.stop_rule(
            margins, presence, joined(regions["evidence"], states), query, noun, condition, training=training
        )
        margins, indices = tf.math.top_k(margins, margins.shape[1] or tf.shape(margins)[1])
        return {
            **stops,
            "indices": indices,
            "margins": margins,
            "boxes": tf.gather(regions["boxes"], indices, batch_dims=1),
            "presence": tf.gather(presence, indices, batch_dims=1),
            "interactions": interactions,
        }

    def passes(self, regions: TileRegions, features: Tensor, query: Query, presence: Tensor) -> Tensor:
        """Returns the log-probability `(B, N)` that each region meets the qualifiers, for another head's `presence`."""
        noun, condition = (self._embed(ids, False) for ids in (query["noun_words"], query["condition_words"]))
        return self.gates(regions, features, query, noun, condition, presence)

    def _embed(self, ids: Tensor, training: bool) -> Tensor:
        is_kept = self.drop_words(tf.cast(ids > 0, tf.float32), training=training) > 0
        return tf.reduce_sum(tf.where(is_kept[..., None], tf.cast(self.words(ids), tf.float32), 0.0), axis=1)

    def _score(self, regions: TileRegions, features: Tensor, noun: Tensor, training: bool) -> tuple[Tensor, ...]:
        values, boxes = regions["evidence"], regions["boxes"]
        features = self.hide_features(
            self.drop_features(self.project_features(features), training=training), training=training
        )
        features = tf.cast(features, tf.float32)
        encoded = tf.nn.silu(
            self.encode_region(joined(values, features, features * self.weigh_features(noun)[:, None]))
        )
        scores = tf.cast(self.scorer(joined(values, encoded), noun), tf.float32)
        first = self.first_logit(scores)[..., 0] + 2 * values[..., 0] - 2

        # Only the first regions count as the surest, so that it makes no difference how many follow them.
        sureness = tf.nn.softmax(2 * tf.math.log_sigmoid(first[:, : self._surest]))
        shapes = tf.math.log(geometry.sizes(boxes) + 0.01)
        compared = joined(shapes, values[..., :1], first[..., None] / 2)
        usual = weighted_mean(compared[:, : self._surest], sureness)[:, None]
        likeness = tf.matmul(regions["similarities"][:, :, : self._surest], sureness[..., None])
        number = -tf.math.log(tf.reduce_sum(tf.square(sureness), axis=1))[:, None, None]
        context = self.context(weighted_mean(scores[:, : self._surest], sureness))[:, None]
        usual_likeness = weighted_mean(likeness[:, : self._surest], sureness)[:, None]
        compared = (compared - usual, (likeness - 0.7) * 4, (likeness - usual_likeness) * 6, number, context)
        states = tf.nn.silu(self.reconsider(joined(scores, *compared)))
        second = self.second_logit(states)
        return states, first + second[..., 0], second[..., 1:]

    def _interactions(self, regions: TileRegions, logits: Tensor, summaries: Tensor) -> Tensor:
        """A pick only ever lowers logits, and only of regions that it touches. So it cannot count down to a stop."""
        boxes = regions["boxes"]
        width, height = tf.unstack(geometry.sizes(boxes) + 0.005, 2, axis=-1)

        def gap(values: Tensor) -> Tensor:
            return values[:, :, None] - values[:, None]

        def distance(places: Tensor, sizes: Tensor) -> Tensor:
            return tf.minimum(4 * tf.abs(gap(places)) / (sizes[:, :, None] + sizes[:, None]), 3.0)

        pairs = [
            (regions["similarities"] - 0.7) * 4,
            gap(geometry.log_areas(boxes) / 2),
            gap(regions["evidence"][..., 0]),
            distance((boxes[..., 0] + boxes[..., 2]) / 2, width),
            distance(boxes[..., 1], height),
        ]
        pair_features = joined(tf.stack(pairs, axis=-1), summaries[:, :, None], summaries[:, None])
        iou = geometry.overlaps(boxes, boxes)[0]
        strengths = tf.nn.softplus(2 * self.interactions(boxes=boxes, pair_features=pair_features) + 10 * iou - 3)
        return tf.where(iou > 0, -strengths, 0.0)


def margins_when_picked(logits: Tensor, interactions: Tensor) -> Tensor:
    """Runs IRLC's greedy pass, and returns each region's logit when it was picked, or else at the end."""
    number = logits.shape[1] or tf.shape(logits)[1]
    actions = selection.roll_out(
        tf.pad(logits, ((0, 0), (0, 1)), constant_values=_LAST_PICK), interactions, selection.greedy, 1, number
    )[:, 0]
    is_picked = tf.one_hot(actions, number, dtype=tf.int32)
    turns = number - tf.reduce_sum(is_picked * (number - tf.range(number))[:, None], axis=1)
    return logits + tf.reduce_sum(tf.where(turns[:, :, None] < turns[:, None], interactions, 0.0), axis=1)


def log_odds_of_both(log_odds: Tensor, log_chance: Tensor) -> Tensor:
    """Of two independent events, one given by its log-odds and the other by its log-probability."""
    fails = -tf.math.expm1(tf.minimum(log_chance, 0.0))
    return log_chance - tf.math.log(tf.exp(-tf.clip_by_value(log_odds, RULED_OUT, -RULED_OUT)) + fails)
