"""Decodes the photographs of captioning records inside `tf.data`, for steps that run the backbone."""

import io
from collections.abc import Sequence

import numpy as np
import tensorflow as tf
from PIL import ExifTags, Image

from tfcount.captioning.augment import Views
from tfcount.images.decode import read_image
from tfcount.images.resize import resize_one
from tfcount.records.record_folder import HEADER_BYTES, Location
from tfcount.training.batching import in_memory
from tfcount.types import Tensor


def is_plain_jpeg(file: bytes) -> bool:
    """Whether TensorFlow gives it the pixels that `read_image` does: it needs no turn, and no change of colours."""
    if not file.startswith(b"\xff\xd8"):
        return False
    with Image.open(io.BytesIO(file)) as image:
        is_upright = image.getexif().get(ExifTags.Base.Orientation, 1) == 1
        return image.mode in ("RGB", "L") and is_upright and "icc_profile" not in image.info


class RecordPixels:
    """Any photograph but a plain JPEG is decoded by `read_image`, in Python."""

    def __init__(self, records: Sequence[Location], are_plain: Sequence[bool], size: int) -> None:
        self._files = in_memory([str(own.local_file()).encode() for own in records], object)
        self._offsets = in_memory([own.offset - HEADER_BYTES for own in records], np.int64)
        self._are_plain, self._all_are_plain, self._size = in_memory(are_plain), all(are_plain), size

    def read(self, rows: Tensor, views: Views) -> Tensor:
        spec = tf.TensorSpec((self._size, self._size, 3), tf.uint8)
        return tf.map_fn(lambda own: self._read_one(*own), (rows, views), fn_output_signature=spec)

    def _read_one(self, row: Tensor, view: Views) -> Tensor:
        rest = tf.raw_ops.TFRecordDatasetV2(
            filenames=self._files[row], compression_type="", buffer_size=1, byte_offsets=self._offsets[row]
        )
        record = tf.data.experimental.from_variant(rest, tf.TensorSpec((), tf.string)).take(1).get_single_element()
        file = tf.io.parse_single_example(record, {"encoded": tf.io.FixedLenFeature((), tf.string)})["encoded"]

        def in_graph() -> Tensor:
            return tf.io.decode_jpeg(file, 3, dct_method="INTEGER_ACCURATE")

        def in_python() -> Tensor:
            return tf.ensure_shape(tf.numpy_function(read_image, [file], tf.uint8, stateful=False), (None, None, 3))

        pixels = in_graph() if self._all_are_plain else tf.cond(self._are_plain[row], in_graph, in_python)
        return resize_one(view.of_pixels(pixels), self._size)
