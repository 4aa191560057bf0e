"""Reads images in stock TensorFlow ops, for exported models. It gives the pixels that `decode.read_image` does."""

import tensorflow as tf
from tfcount.export import image_headers

from tfcount.images.resize import resize
from tfcount.types import Tensor


def decode(content: Tensor) -> tuple[Tensor, Tensor]:
    """One file to upright uint8 RGB `(height, width, 3)` and "", or to a single pixel and an error."""
    header = image_headers.read_header(content)
    cut = tf.strings.substr(content, tf.constant(0, tf.int64), tf.maximum(header.length, 0))
    decoders = [
        lambda: tf.io.decode_jpeg(content, 3, dct_method="INTEGER_ACCURATE"),  # The default differs from Pillow's.
        lambda: tf.io.decode_png(content, 3),  # Asked for 4 channels, it makes a PNG of few bits nearly transparent.
        lambda: tf.io.decode_image(cut + ";", 3, expand_animations=False),
        lambda: tf.io.decode_bmp(cut, 3),
        lambda: tf.zeros((1, 1, 3), tf.uint8),
        lambda: _on_white(content),
        lambda: _deep_grey(content),
    ]
    pixels = tf.switch_case(tf.where(header.error == "", header.kind, image_headers.UNKNOWN), decoders)
    return _upright(tf.ensure_shape(pixels, (None, None, 3)), header.orientation), header.error


def decode_batch(contents: Tensor, size: int) -> dict[str, Tensor]:
    """Files `(B,)` to `resized (B, size, size, 3)`, `error (B,)`, and `scale (B, 4)`, which takes boxes to pixels."""

    def read(content: Tensor) -> dict[str, Tensor]:
        pixels, error = decode(content)
        scale = tf.cast(tf.gather(tf.shape(pixels), [1, 0, 1, 0]), tf.float32)
        return {"resized": resize(pixels, size), "error": error, "scale": scale}

    outputs = {
        "resized": tf.TensorSpec((size, size, 3), tf.uint8),
        "error": tf.TensorSpec((), tf.string),
        "scale": tf.TensorSpec((4,)),
    }
    # One at a time, so that only one photograph is in memory at its full size.
    return tf.map_fn(read, contents, fn_output_signature=outputs, parallel_iterations=1)


def _on_white(content: Tensor) -> Tensor:
    pixels = tf.io.decode_png(content, 4)
    colours, alpha = tf.cast(pixels[..., :3], tf.float32), tf.cast(pixels[..., 3:], tf.float32) / 255
    return tf.cast(tf.round(255 - alpha * (255 - colours)), tf.uint8)


def _deep_grey(content: Tensor) -> Tensor:
    """Scales by the narrowest of 8, 12 and 16 bits that holds the values."""
    levels = tf.cast(tf.io.decode_png(content, 1, tf.uint16), tf.float32)
    highest = tf.reduce_max(levels)
    white = tf.where(highest <= 255, 255.0, tf.where(highest <= 4095, 4095.0, 65535.0))
    return tf.tile(tf.cast(tf.round(levels * (255 / white)), tf.uint8), (1, 1, 3))


def _upright(pixels: Tensor, orientation: Tensor) -> Tensor:
    pixels = tf.cond(orientation > 4, lambda: tf.transpose(pixels, (1, 0, 2)), lambda: pixels)
    is_reversed = tf.gather([[False, False], [False, True], [True, True], [True, False]], (orientation - 1) % 4)
    axes = tf.cast(tf.where(is_reversed)[:, 0], tf.int32)
    return tf.ensure_shape(tf.reverse(pixels, axes), (None, None, 3))
