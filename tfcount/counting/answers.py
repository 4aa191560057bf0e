"""From a head's outputs to what every counter answers."""

import tensorflow as tf

from tfcount.types import Counted, CountOutputs, HeadOutputs, ParsedQuestions, Tensor

_DETAILS = ("indices", "logits", "interactions", "count_logits")


class Detailed(Counted):
    """`details` has `weights`, `region_boxes`, and what else the head gives for drawings and analyses."""

    details: dict[str, Tensor]


def from_head(outputs: HeadOutputs, boxes: Tensor, limit: int, width: int) -> Detailed:
    """Holds the count to `limit`, and pads `boxes` and `scores` to `width`.

    A head that picks regions gives them in that order. Any other gives those with a weight, heaviest first.
    """
    count, weights = tf.cast(outputs["count"], tf.int32), tf.cast(outputs["weights"], tf.float32)
    if "indices" in outputs:
        indices = tf.cast(outputs["indices"], tf.int32)[:, :limit]
        scores = tf.cast(outputs.get("confidences", indices >= 0), tf.float32)[:, :limit]
    else:
        scores, indices = tf.math.top_k(tf.clip_by_value(weights, 0, 1), tf.minimum(width, tf.shape(weights)[1]))
        indices = tf.where(scores > 0, indices, -1)
    padding = [[0, 0], [0, width - tf.shape(indices)[1]]]
    indices = tf.ensure_shape(tf.pad(indices, padding, constant_values=-1), (None, width))
    details = {name: values for name, values in outputs.items() if name in _DETAILS}
    return {
        "count": tf.clip_by_value(count, 0, limit),
        "boxes": tf.where(indices[..., None] >= 0, tf.gather(boxes, tf.maximum(indices, 0), batch_dims=1), 0.0),
        "scores": tf.where(indices >= 0, tf.pad(scores, padding), 0.0),
        "capped": (count > limit) | outputs.get("capped", False),
        "details": {**details, "weights": weights, "region_boxes": boxes},
    }


def with_errors(parts: ParsedQuestions, answers: Counted) -> CountOutputs:
    """Returns a whole model's outputs, which are blank where the question has an error."""
    understood = parts["error"] == ""
    return {
        "subject": parts["subject"],
        "ignored": parts["ignored"],
        "error": parts["error"],
        "count": tf.where(understood, answers["count"], -1),
        "boxes": tf.where(understood[:, None, None], answers["boxes"], 0.0),
        "scores": tf.where(understood[:, None], answers["scores"], 0.0),
        "capped": understood & answers["capped"],
    }
