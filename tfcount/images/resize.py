"""The one resize that training, Python and exported graphs share."""

import tensorflow as tf

from tfcount.types import Tensor


def resize(pixels: Tensor, size: int) -> Tensor:
    """Squeezes uint8 `(..., height, width, 3)` to `(..., size, size, 3)`, within two levels of Pillow's bicubic.

    Like Pillow, it goes one axis at a time and rounds to uint8 in between. Both at once differs by up to 24 levels.
    """
    for shape in ([tf.shape(pixels)[-3], size], [size, size]):
        resized = tf.image.resize(pixels, shape, method="bicubic", antialias=True)
        pixels = tf.cast(tf.round(tf.clip_by_value(resized, 0, 255)), tf.uint8)
    return pixels


def check_pixels(pixels: Tensor) -> None:
    """Refuses what a model would otherwise misread, such as floats in 0-1."""
    if len(pixels.shape) != 4 or pixels.shape[-1] != 3 or not tf.as_dtype(pixels.dtype).is_integer:
        raise ValueError(f"pixels must be uint8 (batch, height, width, 3), not {pixels.dtype!r} {pixels.shape}.")
