"""From a head's outputs to `Detections`, and from those to a whole model's outputs."""

from collections.abc import Mapping
from typing import Any, cast

import numpy as np
import tensorflow as tf

from tfcount.layers import geometry
from tfcount.types import Detections, HeadOutputs, Labels, ParsedQuestions, Tensor

PER_BOX = ("boxes", "scores", "labels")
_DETAILS = ("indices", "logits", "interactions", "count_logits")


def from_head(outputs: HeadOutputs, boxes: Tensor, limit: int, width: int) -> Detections:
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


def blank(width: int, is_tiled: bool = False) -> dict[str, Any]:
    """Returns one row's outputs where there is an error."""
    boxes, scores = np.zeros((width, 4), np.float32), np.zeros(width, np.float32)
    of_tiles = {"labels": np.full(width, b"", object), "confidence": np.float32(0), "low": -1, "high": -1}
    return {"count": -1, "boxes": boxes, "scores": scores, "capped": False, **(of_tiles if is_tiled else {})}


def padded(answer: Detections, width: int) -> Detections:
    """Pads one answer's boxes, scores and labels to `width`."""

    def pad(values: Tensor, blank: Tensor) -> Tensor:
        return tf.ensure_shape(tf.concat([values, tf.constant(blank)[answer["count"] :]], axis=0), blank.shape)

    blanks, own = blank(width, is_tiled=True), dict(answer)
    return cast(Detections, own | {name: pad(own[name], blanks[name]) for name in PER_BOX})


def with_errors(parts: ParsedQuestions, answers: Detections, blanks: Mapping[str, Any]) -> dict[str, Tensor]:
    """Returns a whole model's outputs, which are `blanks` where the question has an error."""
    understood, own = parts["error"] == "", dict(answers)
    counted = {
        name: tf.where(tf.reshape(understood, (-1, *[1] * np.ndim(value))), own[name], tf.constant(value))
        for name, value in blanks.items()
    }
    return {"subject": parts["subject"], "ignored": parts["ignored"], "error": parts["error"], **counted}


def labels_of(given: Any) -> Labels:
    """Reads the labels of `fit`: counts, or a dict with "count" and "boxes"."""
    given = given if isinstance(given, Mapping) else {"count": given}
    counts = tf.reshape(tf.cast(given["count"], tf.int32), (-1,))
    if "boxes" not in given:
        return {"count": counts, "is_located": tf.zeros_like(counts, tf.bool)}
    boxes = tf.cast(given["boxes"], tf.float32)
    tf.debugging.assert_less(boxes, 1.5, "Labelled boxes must be in 0-1, not in pixels.")
    number = tf.reduce_sum(tf.cast(geometry.areas(boxes) > 0, tf.int32), axis=1)
    return {"count": counts, "is_located": number == counts, "boxes": boxes}
