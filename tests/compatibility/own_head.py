"""A user's counting head, whose weights the fixtures store. It stands for code that we cannot edit, so do not."""

import keras
from keras import ops


@keras.saving.register_keras_serializable(package="compatibility")
class OwnHead(keras.layers.Layer):
    """Its two layers have no names and the same shapes, so only their order tells their weights apart."""

    def __init__(self, max_count, scale=1.0, **kwargs):
        super().__init__(**kwargs)
        self.scale = scale
        self.to_logit, self.to_gate = keras.layers.Dense(1), keras.layers.Dense(1)

    def build(self, scores_shape):
        self.to_logit.build(scores_shape)
        self.to_gate.build(scores_shape)

    def call(self, scores, question, features, boxes, region_mask):
        relevance = ops.sigmoid(self.scale * self.to_logit(scores)) * ops.sigmoid(self.to_gate(scores))
        weights = ops.where(region_mask, relevance[..., 0], 0.0)
        return {"count": ops.round(ops.sum(weights, axis=-1)), "weights": weights}

    def count_loss(self, outputs, counts):
        return ops.square(ops.sum(outputs["weights"], axis=-1) - ops.cast(counts, "float32"))
