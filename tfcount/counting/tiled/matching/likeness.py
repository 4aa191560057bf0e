"""Maps of how like the exemplars each patch is. They mean the same for any kind, so a head can count new ones."""

import tensorflow as tf

from tfcount.counting.tiled.matching import exemplars as pooled
from tfcount.counting.tiled.matching.exemplars import CENTRE, SURROUNDINGS, Exemplars
from tfcount.types import Tensor

PER_SPACE, OF_SHAPE = 11, 6  # How many maps `in_spaces` and `of_shape` give


def in_spaces(features: Tensor, parts: Tensor, exemplars: Exemplars, spaces: int) -> Tensor:
    """Returns cosines `(B, grid, grid, spaces * PER_SPACE)`. The features' last axis holds the spaces in turn."""
    grid, width = features.shape[1], features.shape[-1] // spaces
    batch, number = tf.unstack(tf.shape(parts)[:2])
    patches = tf.math.l2_normalize(tf.reshape(features, (batch, grid**2, spaces, width)), -1, 1e-6)
    patches = tf.transpose(patches, (0, 2, 1, 3))
    keys = tf.stack([tf.reduce_mean(parts[:, :, :SURROUNDINGS], 2), parts[:, :, CENTRE], parts[:, :, SURROUNDINGS]], 1)
    keys = tf.math.l2_normalize(tf.reshape(keys, (batch, 3, number, spaces, width)), -1, 1e-6)
    keys = tf.transpose(keys, (0, 3, 1, 2, 4))  # (B, spaces, 3, E, width)
    signs = exemplars["signs"][:, None, None, :, None]
    is_example = tf.cast(signs > 0, tf.float32)
    typical = tf.reduce_sum(keys * is_example, axis=3) / tf.maximum(tf.reduce_sum(is_example, axis=3), 1)

    each = tf.matmul(tf.reshape(keys[:, :, :2], (batch, spaces, -1, width)), patches, transpose_b=True)
    each = tf.reshape(each, (batch, spaces, 2, number, grid**2))
    nearest = tf.reduce_max(tf.where(signs > 0, each, -1.0), axis=3)
    has_counter_example = tf.cast(tf.reduce_any(signs < 0, axis=3), tf.float32)
    against = tf.nn.relu(tf.reduce_max(tf.where(signs < 0, each, -1.0), axis=3) - nearest + 0.2) * has_counter_example
    agreement = tf.reduce_sum(typical[:, :, :1] * typical[:, :, ::2], -1, keepdims=True) + tf.zeros_like(nearest)
    right = tf.pad(tf.reduce_sum(patches[:, :, 1:] * patches[:, :, :-1], -1), ((0, 0), (0, 0), (0, 1)))
    right *= tf.cast(tf.range(grid**2) % grid < grid - 1, tf.float32)
    below = tf.pad(tf.reduce_sum(patches[:, :, grid:] * patches[:, :, :-grid], -1), ((0, 0), (0, 0), (0, grid)))
    to_typical = tf.matmul(typical, patches, transpose_b=True)
    maps = tf.concat([to_typical, nearest, 2 * against, agreement - 0.6, tf.stack([right, below], 2) - 0.5], axis=2)
    maps = tf.transpose(tf.reshape(maps, (batch, spaces * PER_SPACE, grid**2)), (0, 2, 1))
    return 2 * tf.reshape(maps, (batch, grid, grid, spaces * PER_SPACE))


def to_parts(features: Tensor, parts: Tensor, exemplars: Exemplars) -> Tensor:
    """Returns each patch's mean cosine to each of the examples' parts, which tells where in an object it lies."""
    grid, width = features.shape[1], features.shape[-1]
    keys = tf.reshape(tf.math.l2_normalize(parts, -1, 1e-6), (*tf.unstack(tf.shape(parts)[:2]), pooled.PARTS * width))
    keys = tf.reshape(pooled.mean(keys, exemplars), (-1, pooled.PARTS, width))
    patches = tf.reshape(tf.math.l2_normalize(features, -1, 1e-6), (-1, grid**2, width))
    return 2 * tf.reshape(tf.matmul(patches, keys, transpose_b=True), (-1, grid, grid, pooled.PARTS))


def of_shape(exemplars: Exemplars) -> Tensor:
    """Returns `(B, OF_SHAPE)`: the examples' size, shape and number, and how much they differ."""
    across, down = tf.unstack(pooled.log_sizes(exemplars), 2, axis=-1)
    side = (across + down) / 2
    typical = tf.math.log(pooled.typical_side(exemplars))[:, None]
    colour_gaps = exemplars["colours"] - pooled.mean(exemplars["colours"], exemplars)[:, None]
    each = [2 * (side + 2.1), across - down, 2 * tf.abs(across - down), 4 * tf.abs(side - typical)]
    each.append(8 * tf.reduce_mean(tf.abs(colour_gaps), axis=-1))
    number = tf.reduce_sum(tf.cast(exemplars["signs"] > 0, tf.float32), axis=1, keepdims=True)
    return tf.concat([pooled.mean(tf.stack(each, -1), exemplars), 1 / tf.maximum(number, 1)], axis=-1)


def in_colour(pixels: Tensor, exemplars: Exemplars) -> Tensor:
    """Returns `(B, side, side, 4)`: each pixel's brightness, and its distance from the examples' colour.

    The brightness is relative to the examples, and is given a second time with the sign of their contrast to the tile.
    """
    colour = pooled.mean(exemplars["colours"], exemplars)[:, None, None]
    gaps = pixels - colour
    brightness = tf.reduce_mean(gaps, -1, keepdims=True)
    contrast = tf.sqrt(tf.reduce_mean(tf.square(brightness), (1, 2), keepdims=True)) + 0.05
    hue = tf.sqrt(tf.reduce_sum(tf.square(gaps - brightness), -1, keepdims=True) + 1e-5)
    signed = brightness * tf.tanh(10 * tf.reduce_mean(brightness, (1, 2), keepdims=True))
    return tf.concat([brightness / contrast, signed / contrast - 0.5, 4 * tf.abs(brightness) - 0.7, 6 * hue - 0.5], -1)
