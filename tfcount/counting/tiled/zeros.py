"""Keeps a counter from answering 0 when it is merely lost."""

import tensorflow as tf

from tfcount.types import Detections, Tensor

_LEAST_SCORE = 0.007  # No poorer box is shown, however unlikely 0 is.


def believed(seen: Detections, least_zero: Tensor) -> Detections:
    """Replaces a 0 whose probability is below `least_zero` by the likeliest other count. A batch axis is optional.

    Where the other counts are about equally likely, 0 is the mode though there are probably some. It is not for a
    tile, whose guess would be added to those of all other tiles.
    """
    chances = seen["count_probabilities"]
    of_some = tf.where(seen["scores"] > _LEAST_SCORE, chances[..., 1:], 0.0)
    chance, some = tf.reduce_max(of_some, axis=-1), 1 + tf.argmax(of_some, axis=-1, output_type=tf.int32)
    is_lost = (seen["count"] == 0) & (chances[..., 0] < least_zero) & (chance > 0)
    count = tf.where(is_lost, some, seen["count"])
    confidence = tf.where(is_lost, chance, seen["confidence"])
    return {**seen, "count": count, "confidence": confidence, "high": tf.maximum(seen["high"], count)}
