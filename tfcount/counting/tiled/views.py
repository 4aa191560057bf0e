"""What counting needs of a photograph and of the networks. Python keeps their results, and a graph does not."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import tensorflow as tf

from tfcount.types import Detections, Tensor


class Viewer(NamedTuple):
    """A window is int32 `(4,)`, in pixels."""

    size: Tensor  # int32 (2,): its width and height
    whole: Callable[[], Any]  # The detector's patches,
    patches: Callable[[Tensor], Any]  # and those of a window
    tile: Callable[[Tensor, Tensor], Any]  # The matcher's `Tiles` for a window and a span
    image_code: Callable[[Tensor], Tensor]  # The name check's, for a window
    # Is told how many tiles are done, and what gives the windows that are known to come next
    expect: Callable[[Tensor, Callable[[], Any]], None] = lambda done, windows: None

    @property
    def window(self) -> Tensor:
        return tf.concat([0 * self.size, self.size], axis=0)

    @property
    def scale(self) -> Tensor:
        """Takes boxes in 0-1 to pixels."""
        return tf.cast(tf.tile(self.size, [2]), tf.float32)

    def within(self, window: Tensor, is_whole: Tensor) -> "Viewer":
        """Returns a part of it, as a photograph of its own."""
        shift = tf.tile(window[:2], [2])
        return Viewer(
            window[2:] - window[:2],
            lambda: tf.cond(is_whole, self.whole, lambda: self.patches(window)),
            lambda own: self.patches(own + shift),
            lambda own, span: self.tile(own + shift, span),
            lambda own: self.image_code(own + shift),
            lambda done, windows: self.expect(done, lambda: windows() + shift),
        )


class View(NamedTuple):
    """What `TiledCounter.detect` takes."""

    patches: Any
    query: Any
    window: Tensor  # In 0-1 of the photograph


class Networks(NamedTuple):
    wording: Callable[[Tensor], Any]  # A kind's reading `(1,)` to its `Wording`,
    query: Callable[[Tensor], Any]  # and to its `Query`
    detect: Callable[[View, Callable[[], Iterable[View]]], Detections]  # It is also given those known to come next.
    name_code: Callable[[Tensor], Tensor]  # The name check's, for a kind's reading


class Marks(NamedTuple):
    """What the caller has drawn. The photograph that is counted is the zone's window of the one that was given."""

    boxes: Tensor  # (E, 4), in pixels of `source`
    signs: Tensor  # (E,): 1 for an example, and -1 for a counter-example
    zone: Tensor  # (corners, 2), in pixels of the window
    source: Viewer
    is_own: Tensor  # bool: `source` is the photograph that was given.
    size: Tensor  # int32 (2,), of the photograph that was given
    corner: Tensor  # (2,): where the window starts
