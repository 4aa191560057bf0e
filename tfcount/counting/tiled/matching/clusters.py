"""Groups objects by their looks."""

import tensorflow as tf

from tfcount.counting.tiled.matching.exemplars import CENTRE, Exemplars, log_sizes
from tfcount.types import Tensor

_ROUNDS, _SIZE_WEIGHT = 4, 0.5


def by_looks(objects: Exemplars, most: int) -> tuple[Tensor, Tensor]:
    """Is k-means from the objects that are furthest apart. Returns each one's cluster, and each cluster's medoid."""
    sides = tf.reduce_mean(log_sizes(objects)[0], axis=1, keepdims=True)
    points = tf.concat([tf.math.l2_normalize(objects["parts"][0, :, CENTRE], axis=-1), _SIZE_WEIGHT * sides], axis=1)

    def distances(centres: Tensor) -> Tensor:
        return tf.reduce_sum(tf.square(points[:, None] - centres), axis=-1)

    centres = tf.reduce_mean(points, axis=0, keepdims=True)
    for _ in range(most - 1):
        centres = tf.concat([centres, points[tf.argmax(tf.reduce_min(distances(centres), axis=1))][None]], axis=0)
    for _ in range(_ROUNDS):
        centres = tf.math.unsorted_segment_mean(points, tf.argmin(distances(centres), axis=1), most)
    used, clusters = tf.unique(tf.argmin(distances(centres), axis=1))
    return clusters, tf.argmin(distances(tf.gather(centres, used)), axis=0)
