"""Reads an image file's format, size and orientation in stock TensorFlow ops, without decoding it.

A decoder that fails takes its whole batch with it, so this also tells which files to keep away from one.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfcount.images.decode import MAX_PIXELS
from tfcount.types import Tensor

# The kinds of file, each of which needs a decoder of its own
JPEG, PNG, GIF, BMP, UNKNOWN, TRANSPARENT_PNG, DEEP_GREY_PNG, DEEP_COLOUR_PNG, DEEP_TRANSPARENT_PNG = range(9)

_SIGNATURES = (b"\xff\xd8\xff", b"\x89PNG\r\n\x1a\n", b"GIF8", b"BM")
_DAMAGED = "the image is truncated or damaged."
_UNSUPPORTED = "not a JPEG, PNG, GIF or 24-bit BMP image."
_MOST_SEGMENTS = 500_000
_ORIENTATION_TAG = 0x0112


class Header(NamedTuple):
    """`error` is "" for a file that can be decoded, as far as its structure shows."""

    kind: Tensor
    size: Tensor  # int32 (2,): the width and height, as stored
    length: Tensor  # Where the pixels of a BMP, or a GIF's first frame, end
    orientation: Tensor  # EXIF's 1 to 8
    error: Tensor


class _Facts(NamedTuple):
    width: Tensor
    height: Tensor
    is_whole: Tensor
    is_supported: Tensor
    exif_at: Tensor  # Where the TIFF structure with the orientation starts, or 0
    is_transparent: Tensor = False
    length: Tensor = np.int64(0)


class _Bytes:
    """A file's bytes. Past its end there are zeros."""

    def __init__(self, content: Tensor) -> None:
        self.values, self.size = tf.io.decode_raw(content + "\0", tf.uint8), _int64(tf.strings.length(content))

    def at(self, offsets: Tensor, length: int) -> Tensor:
        indices = _int64(offsets)[..., None] + tf.range(length, dtype=tf.int64)
        return _int64(tf.gather(self.values, tf.clip_by_value(indices, 0, self.size)))

    def number(self, offsets: Tensor, length: int, is_little_endian: Tensor = False) -> Tensor:
        # Reversed in NumPy: Grappler takes a constant that the graph reverses for a shape, and gives up.
        places = 256 ** np.arange(length, dtype=np.int64)
        return tf.reduce_sum(self.at(offsets, length) * tf.where(is_little_endian, places, places[::-1]), axis=-1)

    def has(self, offset: Tensor, expected: bytes) -> Tensor:
        return tf.reduce_all(self.at(offset, len(expected)) == tf.constant(list(expected), tf.int64))


def read_header(content: Tensor) -> Header:
    """Takes one file, as a string scalar."""
    file = _Bytes(content)
    kind = tf.argmax([*(file.has(0, signature) for signature in _SIGNATURES), True], output_type=tf.int32)
    readers = (_jpeg, _png, _gif, _bmp, _unknown)
    facts = tf.switch_case(kind, [lambda read=read: read(file) for read in readers])
    pixels = tf.cast(facts.width, tf.float64) * tf.cast(facts.height, tf.float64)
    error = tf.where(facts.is_whole & (pixels > 0), "", _DAMAGED)
    error = tf.where(
        pixels > MAX_PIXELS, f"the image is larger than the limit of {MAX_PIXELS // 10**6} megapixels.", error
    )
    error = tf.where(file.size == 0, "the image is empty.", tf.where(facts.is_supported, error, _UNSUPPORTED))
    is_deep, colour_type = (kind == PNG) & file.has(24, b"\x10"), file.number(25, 1)
    deep = tf.where(colour_type == 0, DEEP_GREY_PNG, tf.where(colour_type == 2, DEEP_COLOUR_PNG, DEEP_TRANSPARENT_PNG))
    kind = tf.where(is_deep, deep, tf.where(facts.is_transparent, TRANSPARENT_PNG, kind))
    return Header(
        kind,
        tf.cast(tf.stack([facts.width, facts.height]), tf.int32),
        facts.length,
        _orientation(file, facts.exif_at),
        error,
    )


def _jpeg(file: _Bytes) -> _Facts:
    """Walks the segments up to the first scan. A search would also find the markers of a thumbnail inside one."""

    def is_header(offset: Tensor, frame_at: Tensor, exif_at: Tensor) -> Tensor:
        return (offset < file.size) & ~file.has(offset, b"\xff\xda")

    def skip(offset: Tensor, frame_at: Tensor, exif_at: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        marker = file.number(offset, 2)
        is_segment = (marker >= 0xFFC0) & (marker < 0xFFFF)  # Decoders pass over anything else.
        is_frame = (marker // 16 == 0xFFC) & (marker != 0xFFC4) & (marker != 0xFFCC)
        is_exif = (marker == 0xFFE1) & file.has(offset + 4, b"Exif\0\0") & (exif_at == 0)
        following = offset + tf.where(is_segment, 2 + file.number(offset + 2, 2), 1)
        return following, tf.where(is_frame, offset, frame_at), tf.where(is_exif, offset + 10, exif_at)

    scan_at, frame_at, exif_at = tf.while_loop(is_header, skip, _int64s(2, 0, 0), maximum_iterations=_MOST_SEGMENTS)
    scans = file.values[scan_at:]
    is_whole = (
        (frame_at > 0) & file.has(scan_at, b"\xff\xda") & tf.reduce_any((scans[:-1] == 0xFF) & (scans[1:] == 0xD9))
    )
    # Baseline or progressive, with 8 bits, and grey, colour or CMYK
    is_usual = (file.number(frame_at, 2) <= 0xFFC2) & file.has(frame_at + 4, b"\x08")
    is_usual &= tf.reduce_any(file.number(frame_at + 9, 1) == tf.constant([1, 3, 4], tf.int64))
    width, height = (tf.where(frame_at > 0, file.number(frame_at + place, 2), 0) for place in (7, 5))
    return _Facts(width, height, is_whole, is_usual | ~is_whole, exif_at)


def _png(file: _Bytes) -> _Facts:
    def is_chunk(offset: Tensor, found_at: Tensor) -> Tensor:
        return (offset < file.size) & ~file.has(offset + 4, b"IEND")

    def skip(offset: Tensor, found_at: Tensor) -> tuple[Tensor, Tensor]:
        is_found = tf.stack([file.has(offset + 4, name) for name in (b"eXIf", b"tRNS")])
        return offset + 12 + file.number(offset, 4), tf.where(is_found, offset + 8, found_at)

    end_at, found_at = tf.while_loop(is_chunk, skip, (_int64(8), _int64([0, 0])), maximum_iterations=_MOST_SEGMENTS)
    width, height = file.number(16, 4), file.number(20, 4)
    is_whole = file.has(12, b"IHDR") & file.has(end_at + 4, b"IEND") & (end_at + 12 <= file.size)
    is_supported = tf.maximum(width, height) <= 1_000_000  # libpng's limit
    return _Facts(width, height, is_whole, is_supported, found_at[0], (found_at[1] > 0) | (file.number(25, 1) >= 4))


def _gif(file: _Bytes) -> _Facts:
    """Finds the end of the first frame. TensorFlow would decode all of an animation's."""

    def skip(offset: Tensor, goes_on: Callable[[Tensor], Tensor], step: Callable[[Tensor], Tensor]) -> Tensor:
        return tf.while_loop(goes_on, lambda at: [step(at)], [offset], maximum_iterations=_MOST_SEGMENTS)[0]

    def after_blocks(offset: Tensor) -> Tensor:
        return 1 + skip(offset, lambda at: file.number(at, 1) > 0, lambda at: at + 1 + file.number(at, 1))

    def palette_size(flags_at: Tensor) -> Tensor:
        flags = file.number(flags_at, 1)
        return flags // 128 * 6 * 2 ** (flags % 8)

    frame_at = skip(13 + palette_size(10), lambda at: file.has(at, b"!"), lambda at: after_blocks(at + 2))
    end_at = after_blocks(frame_at + 11 + palette_size(frame_at + 9))
    is_whole = file.has(frame_at, b",") & file.has(end_at - 1, b"\0") & (end_at < file.size)
    width, height = (file.number(offset, 2, is_little_endian=True) for offset in (6, 8))
    return _Facts(width, height, is_whole, tf.constant(True), _int64(0), length=end_at)


def _bmp(file: _Bytes) -> _Facts:
    """TensorFlow garbles a BMP with a palette, and refuses one with bytes after its pixels."""
    start, width, height = (file.number(offset, 4, is_little_endian=True) for offset in (10, 18, 22))
    height = tf.minimum(height, 2**32 - height)  # Negative, for rows from the top down
    is_plain = (file.number(14, 4, is_little_endian=True) >= 40) & file.has(28, b"\x18\0\0\0\0\0")
    end_at = start + (3 * width + 3) // 4 * 4 * height
    return _Facts(width, height, (start >= 54) & (end_at <= file.size), is_plain, _int64(0), length=end_at)


def _unknown(file: _Bytes) -> _Facts:
    return _Facts(_int64(0), _int64(0), tf.constant(False), tf.constant(False), _int64(0))


def _orientation(file: _Bytes, exif_at: Tensor) -> Tensor:
    """Damaged EXIF does not spoil the pixels, so it gives 1, which is upright."""
    is_little = file.has(exif_at, b"II")
    directory_at = exif_at + file.number(exif_at + 4, 4, is_little)
    entries_at = directory_at + 2 + 12 * tf.range(file.number(directory_at, 2, is_little))
    is_long = file.number(entries_at + 2, 2, is_little) == 4
    values = tf.where(is_long, file.number(entries_at + 8, 4, is_little), file.number(entries_at + 8, 2, is_little))
    is_found = (exif_at > 0) & (file.number(entries_at, 2, is_little) == _ORIENTATION_TAG) & (values <= 8)
    return tf.cast(tf.maximum(tf.reduce_max(tf.where(is_found, values, 1)), 1), tf.int32)


def _int64(value: Tensor) -> Tensor:
    return tf.cast(value, tf.int64)


def _int64s(*values: int) -> tuple[Tensor, ...]:
    return tuple(map(_int64, values))
