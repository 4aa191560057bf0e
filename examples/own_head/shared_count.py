"""A counting head of one's own. docs/guides/write-a-head.md says how to train it."""

import keras
from keras import ops


@keras.saving.register_keras_serializable(package="example")
class SharedCount(keras.layers.Layer):
    """SoftCount in which regions that lie close together share one count."""

    def __init__(self, max_count, sharpness=10.0, **kwargs):
        super().__init__(**kwargs)
        self.sharpness = sharpness
        self.to_logit = keras.layers.Dense(1, bias_initializer=keras.initializers.Constant(-3.0))

    def build(self, scores_shape):
        self.to_logit.build(scores_shape)

    def call(self, scores, question, features, boxes, region_mask):
        relevance = ops.where(region_mask, ops.sigmoid(self.to_logit(scores)[..., 0]), 0.0)
        closeness = ops.exp(-self.sharpness * ops.sum(ops.abs(boxes[:, :, None] - boxes[:, None]), axis=-1))
        weights = relevance / ops.maximum(ops.sum(closeness * relevance[:, None], axis=-1), 1.0)
        return {"count": ops.round(ops.sum(weights, axis=-1)), "weights": weights}

    def count_loss(self, outputs, counts):
        return ops.abs(ops.sum(outputs["weights"], axis=-1) - ops.cast(counts, "float32"))
