"""A request's photograph. It is decoded no larger than its views need, and each view is encoded only once."""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf
from tfcount.export import graph_decode, image_headers

from tfcount.images.graph_photograph import Pixels, upright
from tfcount.images.photograph import LEAST_SIDE, MARGIN, REDUCTIONS
from tfcount.images.resize import resize_one
from tfcount.types import Tensor

_VIEWS_KEPT = 400
_KEYS = 2**62


class SentPhotograph(NamedTuple):
    """A `GraphPhotograph`, which gives the pixels that `Photograph` does."""

    size: Tensor
    smallest: Tensor  # Its pixels,
    reduction: Tensor  # with each side divided by this
    content: Tensor
    orientation: Tensor
    name: Tensor  # Tells it from another photograph with the same table
    table: Tensor  # What has been computed. It belongs to one run of the graph, and is freed with its last handle.

    @staticmethod
    def read(content: Tensor, name: str = "", table: Tensor | None = None) -> tuple["SentPhotograph", Tensor]:
        """Also returns "", or else an error. The photograph is then a single pixel."""
        header = image_headers.read_header(content)
        is_jpeg = (header.kind == image_headers.JPEG) & (header.error == "")
        reduction = _largest_up_to(tf.where(is_jpeg, tf.reduce_min(header.size), 0) / LEAST_SIDE)
        pixels = graph_decode.decode(content, header, reduction)
        size = tf.where(header.orientation > 4, tf.gather(header.size, [1, 0]), header.size)
        own = (tf.where(reduction > 1, size, Pixels(pixels).size), pixels, reduction, content, header.orientation)
        return SentPhotograph(*own, tf.constant(name), _new_table() if table is None else table), header.error

    @staticmethod
    def blank(side: int) -> "SentPhotograph":
        pixels, nothing = tf.zeros((side, side, 3), tf.uint8), tf.constant("")
        return SentPhotograph(
            Pixels(pixels).size, pixels, tf.constant(1), nothing, tf.constant(1), nothing, _new_table()
        )

    def whole(self, side: int) -> Tensor:
        """Returns all of it, resized to a square."""
        return resize_one(self.cut(tf.pad(self.size, [(2, 0)]), side), side)

    def cut(self, window: Tensor, side: int) -> Tensor:
        shorter = tf.cast(tf.reduce_min(window[2:] - window[:2]), tf.float64)
        reduction = tf.minimum(self.reduction, _largest_up_to(shorter / (MARGIN * side)))

        def finer() -> Tensor:
            return upright(graph_decode.jpeg(self.content, reduction), self.orientation)

        pixels = Pixels(
            tf.cond(reduction == self.reduction, lambda: self.smallest, lambda: self._kept("", reduction, finer, _KEYS))
        )
        reduced, full = (tf.cast(tf.tile(own, [2]), tf.int64) for own in (pixels.size, self.size))
        return pixels.cut((tf.cast(window, tf.int64) * reduced + full // 2) // full, side)

    def once(self, kind: str, key: Tensor, compute: Callable[[], Any]) -> Any:
        return self._kept(kind, key, compute, _VIEWS_KEPT)

    def _kept(self, kind: str, key: Tensor, compute: Callable[[], Any], most: int) -> Any:
        """The table's values are optionals, which hold tensors of any type and shape without a copy."""
        text = tf.strings.reduce_join(key if key.dtype == tf.string else tf.strings.as_string(key), separator=" ")
        number = tf.strings.to_hash_bucket_fast(tf.strings.join([self.name, kind, text], "/"), _KEYS)
        (table,) = tf.raw_ops.OptionalGetValue(optional=self.table, output_types=[tf.resource], output_shapes=[()])
        found = tf.raw_ops.LookupTableFindV2(table_handle=table, keys=number, default_value=tf.raw_ops.OptionalNone())
        traced: list[Any] = []

        def insert(result: Any) -> tf.Operation:
            values = tf.raw_ops.OptionalFromValue(components=tf.nest.flatten(result))
            return tf.raw_ops.LookupTableInsertV2(table_handle=table, keys=number, values=values)

        def anew() -> Any:
            traced.append(result := compute())
            has_room = tf.raw_ops.LookupTableSizeV2(table_handle=table) < most
            tf.cond(has_room, lambda: insert(result), tf.no_op)
            return result

        def again() -> Any:
            types, shapes = zip(*((own.dtype, own.shape) for own in tf.nest.flatten(traced[0])), strict=True)
            values = tf.raw_ops.OptionalGetValue(optional=found, output_types=types, output_shapes=shapes)
            return tf.nest.pack_sequence_as(traced[0], values)

        return tf.cond(~tf.raw_ops.OptionalHasValue(optional=found), anew, again)


SPEC = SentPhotograph(
    tf.TensorSpec((2,), tf.int32),
    tf.TensorSpec((None, None, 3), tf.uint8),
    *(tf.TensorSpec((), dtype) for dtype in (tf.int32, tf.string, tf.int32, tf.string, tf.variant)),
)


def _new_table() -> Tensor:
    """It goes about in an optional, since the graph optimiser fails at a table's handle in a branch."""
    table = tf.raw_ops.AnonymousMutableHashTable(key_dtype=tf.int64, value_dtype=tf.variant)
    return tf.raw_ops.OptionalFromValue(components=[table])


def _largest_up_to(limit: Tensor) -> Tensor:
    return tf.reduce_max(tf.where(tf.constant(REDUCTIONS, tf.float64) <= limit, REDUCTIONS, 1))
