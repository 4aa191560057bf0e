"""What a graph asks of a photograph. `Photograph` is the same outside a graph."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import tensorflow as tf

from tfcount.types import Tensor


class GraphPhotograph(Protocol):
    """It is a tuple of tensors, so that a `tf.function` takes it."""

    @property
    def size(self) -> Tensor:
        """Its width and height, int32 `(2,)`."""

    def cut(self, window: Tensor, side: int) -> Tensor:
        """Returns an int32 window `(4,)` of it, with enough pixels to be resized to a square of this `side`."""

    def once(self, kind: str, key: Tensor, compute: Callable[[], Any]) -> Any:
        """Returns what `compute` does, or what it did for this `kind` and `key` before."""


class Pixels(NamedTuple):
    """A `GraphPhotograph` of uint8 `(height, width, 3)`. It keeps nothing."""

    values: Tensor

    @property
    def size(self) -> Tensor:
        return tf.gather(tf.shape(self.values), [1, 0])  # Grappler gives up at a slice that runs backwards.

    def cut(self, window: Tensor, side: int) -> Tensor:
        return self.values[window[1] : window[3], window[0] : window[2]]

    def once(self, kind: str, key: Tensor, compute: Callable[[], Any]) -> Any:
        return compute()


def upright(pixels: Tensor, orientation: Tensor) -> Tensor:
    """Turns pixels as EXIF's `orientation`, from 1 to 8, says."""
    pixels = tf.cond(orientation > 4, lambda: tf.transpose(pixels, (1, 0, 2)), lambda: pixels)
    is_reversed = tf.gather([[False, False], [False, True], [True, True], [True, False]], (orientation - 1) % 4)
    axes = tf.cast(tf.where(is_reversed)[:, 0], tf.int32)
    return tf.ensure_shape(tf.reverse(pixels, axes), (None, None, 3))
