"""From a head's outputs to what every counter answers."""

from collections.abc import Mapping
from typing import Any, cast

import numpy as np
import tensorflow as tf

from tfcount.types import Assessed, Counted, CountOutputs, HeadOutputs, ParsedQuestions, Tensor

PER_BOX = ("boxes", "scores", "labels")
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


def blank(width: int, is_assessed: bool = False) -> dict[str, Any]:
    """Returns one row's outputs where there is an error."""
    boxes, scores = np.zeros((width, 4), np.float32), np.zeros(width, np.float32)
    assessed = {"labels": np.full(width, b"", object), "confidence": np.float32(0), "low": -1, "high": -1}
    return {"count": -1, "boxes": boxes, "scores": scores, "capped": False, **(assessed if is_assessed else {})}


def padded(answer: Assessed, width: int) -> Assessed:
    """Pads one answer's boxes, scores and labels to `width`."""

    def pad(values: Tensor, blank: Tensor) -> Tensor:
        return tf.ensure_shape(tf.concat([values, tf.constant(blank)[answer["count"] :]], axis=0), blank.shape)

    blanks, own = blank(width, is_assessed=True), dict(answer)
    return cast(Assessed, own | {name: pad(own[name], blanks[name]) for name in PER_BOX})


def with_errors(parts: ParsedQuestions, answers: Counted, blanks: Mapping[str, Any]) -> CountOutputs:
    """Returns a whole model's outputs, which are `blanks` where the question has an error."""
    understood, own = parts["error"] == "", dict(answers)
    counted = {
        name: tf.where(tf.reshape(understood, (-1, *[1] * np.ndim(value))), own[name], tf.constant(value))
        for name, value in blanks.items()
    }
    return cast(
        CountOutputs, {"subject": parts["subject"], "ignored": parts["ignored"], "error": parts["error"], **counted}
    )
