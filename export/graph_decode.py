"""Reads images in stock TensorFlow ops, for exported models. It gives the pixels that `decode.read_image` does."""

import functools

import tensorflow as tf
from tfcount.export import image_headers

from tfcount.images import levels
from tfcount.images.graph_photograph import upright
from tfcount.images.photograph import REDUCTIONS
from tfcount.types import Tensor


def decode(content: Tensor, header: image_headers.Header, reduction: Tensor) -> Tensor:
    """One file to upright uint8 RGB `(height, width, 3)`, or a single pixel if it has an error. A JPEG is reduced."""
    cut = tf.strings.substr(content, tf.constant(0, tf.int64), tf.maximum(header.length, 0))
    decoders = [
        lambda: jpeg(content, reduction),
        lambda: tf.io.decode_png(content, 3),  # Asked for 4 channels, it makes a PNG of few bits nearly transparent.
        lambda: tf.io.decode_image(cut + ";", 3, expand_animations=False),
        lambda: tf.io.decode_bmp(cut, 3),
        lambda: tf.zeros((1, 1, 3), tf.uint8),
        lambda: _on_white(tf.io.decode_png(content, 4)),
        lambda: tf.tile(_to_uint8(tf.io.decode_png(content, 1, tf.uint16)), (1, 1, 3)),
        lambda: _to_uint8(tf.io.decode_png(content, 3, tf.uint16)),
        lambda: _deep_transparent(content),
    ]
    pixels = tf.switch_case(tf.where(header.error == "", header.kind, image_headers.UNKNOWN), decoders)
    return upright(tf.ensure_shape(pixels, (None, None, 3)), header.orientation)


def jpeg(content: Tensor, reduction: Tensor) -> Tensor:
    """Each side is divided by one of the `REDUCTIONS`. The default method would differ from Pillow's."""
    decode = functools.partial(tf.io.decode_jpeg, content, 3, dct_method="INTEGER_ACCURATE")
    decoders = [functools.partial(decode, ratio=ratio) for ratio in REDUCTIONS]
    return tf.switch_case(tf.argmax(reduction == REDUCTIONS, output_type=tf.int32), decoders)


def _on_white(pixels: Tensor) -> Tensor:
    colours, alpha = tf.cast(pixels[..., :3], tf.float32), tf.cast(pixels[..., 3:], tf.float32) / 255
    return tf.cast(tf.round(255 - alpha * (255 - colours)), tf.uint8)


def _deep_transparent(content: Tensor) -> Tensor:
    pixels = tf.io.decode_png(content, 4, tf.uint16)
    alpha = tf.cast(tf.cast(pixels[..., 3:], tf.int32) // 256, tf.uint8)
    return _on_white(tf.concat([_to_uint8(pixels[..., :3]), alpha], axis=-1))


def _to_uint8(deep: Tensor) -> Tensor:
    """Does what `levels.to_uint8` does."""
    values = tf.cast(deep, tf.int32)
    shares = tf.cumsum(tf.cast(tf.math.bincount(tf.reshape(values, (-1,)), minlength=2**16), tf.float64))
    ends = tf.constant([levels.OUTLYING, 1 - levels.OUTLYING], tf.float64) * shares[-1]
    low, high = tf.unstack(tf.cast(tf.searchsorted(shares, ends), tf.float32))
    white = tf.cast(tf.gather(levels.WHITES, tf.searchsorted(levels.WHITES, [tf.reduce_max(values)])[0]), tf.float32)
    is_narrow = (white > levels.WHITES[0]) & (high - low > levels.FLAT) & (high - low < levels.NARROW * white)
    start, span = tf.where(is_narrow, low, 0.0), tf.where(is_narrow, high - low, white)
    table = tf.round(tf.clip_by_value((tf.range(2.0**16) - start) * (255 / span), 0, 255))
    return tf.gather(tf.cast(table, tf.uint8), values)
