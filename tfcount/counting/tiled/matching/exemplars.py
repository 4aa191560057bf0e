"""What a matcher keeps of an example box: the features of its parts, its colour and its size."""

from typing import TypedDict

import tensorflow as tf

from tfcount.types import Tensor

PARTS = 10  # Three by three in reading order, and then its surroundings
CENTRE, SURROUNDINGS = 4, 9


class Tiles(TypedDict):
    features: Tensor  # (B, grid, grid, D)
    pixels: Tensor  # (B, side, side, 3), in 0-1


class Exemplars(TypedDict):
    parts: Tensor  # (B, E, PARTS, D)
    colours: Tensor  # (B, E, 3)
    sizes: Tensor  # (B, E, 2), as shares of a tile's side
    signs: Tensor  # (B, E): 1 for an example, -1 for a counter-example, and 0 for padding


def specs(width: int) -> dict[str, tf.TensorSpec]:
    """Describes any number of exemplars, as a batch of one."""
    shapes = {"parts": (PARTS, width), "colours": (3,), "sizes": (2,), "signs": ()}
    return {name: tf.TensorSpec((1, None, *shape)) for name, shape in shapes.items()}


def pool(tiles: Tiles, boxes: Tensor, signs: Tensor) -> Exemplars:
    """Describes `boxes (B, E, 4)`, in 0-1 of their tiles. It is RoI pooling with Gaussian bins."""
    centres, sizes = (boxes[..., :2] + boxes[..., 2:]) / 2, boxes[..., 2:] - boxes[..., :2]
    offsets = tf.constant([(x, y) for y in (-1, 0, 1) for x in (-1, 0, 1)] + [(0, 0)], tf.float32) * 0.28
    widths = tf.constant([0.12] * SURROUNDINGS + [0.9])[:, None]
    centres, sizes_of_parts = centres[:, :, None], sizes[:, :, None]
    return {
        "parts": _means(tiles["features"], centres + offsets * sizes_of_parts, widths * sizes_of_parts),
        "colours": _means(tiles["pixels"], centres, 0.18 * sizes_of_parts)[:, :, 0],
        "sizes": sizes,
        "signs": signs,
    }


def _means(maps: Tensor, centres: Tensor, deviations: Tensor) -> Tensor:
    """`(B, side, side, D)` around `centres (B, E, K, 2)`, as `(B, E, K, D)`."""
    side, (batch, number) = maps.shape[1], tf.unstack(tf.shape(centres)[:2])
    gaps = (tf.range(side, dtype=tf.float32) + 0.5) / side - centres[..., None]
    across, down = tf.unstack(
        tf.nn.softmax(-0.5 * tf.square(gaps / tf.maximum(deviations, 0.4 / side)[..., None])), 2, 3
    )
    weights = tf.reshape(down[..., None] * across[..., None, :], (batch, -1, side**2))
    means = tf.matmul(weights, tf.reshape(maps, (batch, side**2, maps.shape[-1])))
    return tf.reshape(means, (maps.shape[0] or batch, number, centres.shape[2], maps.shape[-1]))


def mean(values: Tensor, exemplars: Exemplars) -> Tensor:
    """Averages `(B, E, K)` over the examples, without the counter-examples."""
    is_example = tf.cast(exemplars["signs"] > 0, tf.float32)[..., None]
    return tf.reduce_sum(values * is_example, axis=1) / tf.maximum(tf.reduce_sum(is_example, axis=1), 1)


def log_sizes(exemplars: Exemplars) -> Tensor:
    return tf.math.log(tf.maximum(exemplars["sizes"], 1e-3))


def typical_side(exemplars: Exemplars) -> Tensor:
    """Returns the geometric mean of the examples' widths and heights, `(B,)`."""
    return tf.exp(tf.reduce_mean(mean(log_sizes(exemplars), exemplars), axis=-1))
