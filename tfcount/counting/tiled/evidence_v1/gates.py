"""Whether an object has the colour that a question asks for, and whether it meets the question's condition."""

from typing import Any

import keras
import tensorflow as tf

from tfcount.counting.tiled.evidence_v1.config import EvidenceConfig
from tfcount.counting.tiled.evidence_v1.region_features import NUM_RELATIONS, TileRegions
from tfcount.counting.tiled.evidence_v1.small_layers import Assembly, Perceptron, joined, weighted_mean
from tfcount.counting.tiled.queries import NUM_COLOURS, Flag, Query
from tfcount.layers import geometry
from tfcount.types import Tensor

_COLOUR_UNITS = 24


class Gates(Assembly):
    """Returns the log-probability `(B, N)` that a region passes both. A denial turns a gate's logit round."""

    def __init__(self, config: EvidenceConfig, feature_width: int, query_width: int, **kwargs: Any) -> None:
        super().__init__(autocast=False, **kwargs)
        narrow, words = config.projection_units, config.word_units
        self.drop = keras.layers.Dropout(config.dropout, name="drop")
        self.see_colours = Perceptron(feature_width, [NUM_COLOURS], starts_at_zero=True, name="see_colours")
        self.colour_gate = Perceptron(4 + NUM_COLOURS + words, [_COLOUR_UNITS, 1], name="colour_gate")
        self.project_features = Perceptron(feature_width, [narrow], name="project_features")
        self.project_phrase = Perceptron(query_width, [narrow], name="project_phrase")
        self.weigh = Perceptron(2 * words + narrow + 2, [narrow + 2 * (NUM_RELATIONS + 6)], name="weigh")
        inputs = 4 * (NUM_RELATIONS + 6) + narrow + 2 * words + 2
        self.condition_gate = Perceptron(
            inputs, [config.units // 2 + 1, config.units // 4 + 1, 1], name="condition_gate"
        )

    def call(
        self,
        regions: TileRegions,
        features: Tensor,
        query: Query,
        noun: Tensor,
        condition: Tensor,
        presence: Tensor,
        training: bool = False,
    ) -> Tensor:
        flags = query["flags"][:, None]
        colour_logits = regions["colour_logits"] + self.see_colours(features) / 4
        colour = self._colour(colour_logits, query, noun) * (1 - 2 * flags[..., Flag.NEGATES_COLOUR])
        met = self._condition(regions, features, colour_logits, query, joined(noun, condition), presence, training)
        met *= 1 - 2 * flags[..., Flag.NEGATES_CONDITION]
        has_colour = tf.reduce_max(query["colours"], axis=-1, keepdims=True)
        return has_colour * tf.math.log_sigmoid(colour) + flags[..., Flag.HAS_CONDITION] * tf.math.log_sigmoid(met)

    def _colour(self, colour_logits: Tensor, query: Query, noun: Tensor) -> Tensor:
        """The detector nearly ignores a colour's name, unless the colours compete for a region."""
        asked = query["colours"][:, None]
        odds = _log_odds_of(asked, colour_logits)
        own = tf.reduce_sum(colour_logits * asked, axis=-1, keepdims=True)
        values = joined(
            odds / 3, own, tf.reduce_max(colour_logits, -1, True), query["flags"][:, None, Flag.SINGLES_OUT, None]
        )
        return odds[..., 0] + 1 + self.colour_gate(joined(values, asked, noun[:, None]))[..., 0]

    def _condition(
        self,
        regions: TileRegions,
        features: Tensor,
        colour_logits: Tensor,
        query: Query,
        words: Tensor,
        presence: Tensor,
        training: bool,
    ) -> Tensor:
        boxes, asked = regions["boxes"], query["other_colours"][:, None]
        colour = _log_odds_of(asked, colour_logits) / 3 * tf.reduce_max(asked, -1, True)
        shape = (tf.math.log(geometry.sizes(boxes) + 0.01) + 2, boxes[..., :2] + boxes[..., 2:] - 1)
        values = joined(regions["relations"], *shape, regions["evidence"][..., :1], colour)
        values = joined(values, values - weighted_mean(values, presence)[:, None])  # "The big one" is so among others.
        flags = tf.gather(query["flags"], [Flag.HAS_OTHER, Flag.SINGLES_OUT], axis=1)
        phrase = self.project_phrase((query["phrase"] - query["noun"][:, 0]) * query["phrase"].shape[-1] ** 0.5 / 2)
        phrase, features = (
            tf.cast(self.drop(v, training=training), tf.float32) for v in (phrase, self.project_features(features))
        )
        weighed = joined(features, values) * self.weigh(joined(words, phrase, flags))[:, None]
        return 1 + self.condition_gate(joined(values, weighed, words[:, None], flags[:, None]))[..., 0]


def _log_odds_of(asked: Tensor, colour_logits: Tensor) -> Tensor:
    chance = tf.reduce_sum(tf.nn.softmax(3 * colour_logits) * asked, axis=-1, keepdims=True)
    return tf.math.log(chance + 1e-4) - tf.math.log(tf.nn.relu(1 - chance) + 1e-3)
