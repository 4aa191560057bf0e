"""Decodes the photographs of captioning records inside `tf.data`, for steps that run the backbone."""

import io
import re
from collections.abc import Sequence

import numpy as np
import tensorflow as tf
from PIL import ExifTags, Image

from tfcount.captioning.augment import Views
from tfcount.images.decode import read_image
from tfcount.images.graph_photograph import upright
from tfcount.images.resize import resize_one
from tfcount.records.record_folder import HEADER_BYTES, Location
from tfcount.training.batching import in_memory
from tfcount.types import Tensor

_PNG_ORIENTATION = re.compile(b"eXIf|Raw profile type exif|XML:com.adobe.xmp")


def graph_orientation(file: bytes) -> int:
    """Returns EXIF's orientation, or 0 unless TensorFlow decodes the file as `read_image` does."""
    if not file.startswith((b"\xff\xd8", b"\x89PNG")):
        return 0
    with Image.open(io.BytesIO(file)) as image:
        is_plain = image.mode in ("RGB", "L") and not image.has_transparency_data
        if image.format == "PNG":  # Its EXIF may follow the pixels.
            return int(is_plain and image.tile[0].args == image.mode and not _PNG_ORIENTATION.search(file))
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
        return orientation if is_plain and isinstance(orientation, int) and 1 <= orientation <= 8 else 0


class RecordPixels:
    """A photograph without a `graph_orientation` is decoded by `read_image`, in Python."""

    def __init__(self, records: Sequence[Location], orientations: Sequence[int], size: int) -> None:
        self._files = in_memory([str(own.local_file()).encode() for own in records], object)
        self._offsets = in_memory([own.offset - HEADER_BYTES for own in records], np.int64)
        self._orientations, self._needs_python, self._size = in_memory(orientations, np.int32), 0 in orientations, size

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
            pixels = tf.io.decode_jpeg(file, 3, dct_method="INTEGER_ACCURATE")  # It reads a PNG too.
            return upright(pixels, self._orientations[row])

        def in_python() -> Tensor:
            return tf.ensure_shape(tf.numpy_function(read_image, [file], tf.uint8, stateful=False), (None, None, 3))

        pixels = tf.cond(self._orientations[row] > 0, in_graph, in_python) if self._needs_python else in_graph()
        return resize_one(view.of_pixels(pixels), self._size)
