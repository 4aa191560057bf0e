"""A whole new counting model, which is one head. docs/design.md points here."""

import dataclasses

import keras
import tensorflow as tf

from tfcount.configuration import kinds
from tfcount.configuration.schema import SHARE, Role, key
from tfcount.counting.tiled.config import TiledConfig
from tfcount.counting.tiled.tile_head import TileHead

VARIANT = kinds.Variant("counter", {"head": "threshold"}, f"{__name__}:ThresholdConfig", ("counter",))


@dataclasses.dataclass(kw_only=True)
class ThresholdConfig(TiledConfig):
    head_path = f"{__name__}:ThresholdHead"

    threshold: float = key("A region counts if it scores above this.", SHARE, Role.MODEL)


class ThresholdHead(TileHead):
    """Scores each region by its features alone."""

    def __init__(self, config, backbone):
        super().__init__(config, backbone)
        self.score = keras.layers.Dense(1, name="score")
        self.build(backbone.feature_width)

    def build(self, width):
        self.score.build((None, None, width))

    def call(self, regions, query, window, training=False):
        return {"scores": tf.sigmoid(self.score(regions["features"])[..., 0]), "boxes": regions["boxes"]}

    def decode(self, outputs, window):
        scores, order = tf.math.top_k(outputs["scores"], tf.shape(outputs["scores"])[1])
        count = tf.reduce_sum(tf.cast(scores > self.config.threshold, tf.int32), axis=1)
        return {
            **dict.fromkeys(("count", "low", "high"), count),
            **dict.fromkeys(("scores", "presence"), scores),
            "boxes": tf.gather(outputs["boxes"], order, batch_dims=1),
            "confidence": tf.ones_like(scores[:, 0]),
            "count_probabilities": tf.one_hot(count, tf.shape(scores)[1] + 1),
            "crowding": tf.cast(count, tf.float32),
        }

    def compute_loss(self, outputs, labels, query):
        scores = outputs["scores"]
        error = tf.reduce_sum(scores, axis=1) - tf.cast(labels["count"], tf.float32)
        return {"loss": tf.abs(error) + 0.3 * tf.reduce_sum(scores * (1 - scores), axis=1)}
