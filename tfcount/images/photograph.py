"""A photograph, of which no more pixels are decoded than each view needs.

A JPEG decoder can make a half, a quarter or an eighth of each side, in a fraction of the time and memory.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tfcount.images import decode
from tfcount.images.decode import ImageLike

REDUCTIONS = (1, 2, 4, 8)
LEAST_SIDE = 720  # No photograph is reduced below this, so that one decoding serves every backbone's whole view.
MARGIN = 1.25  # A reduced view keeps this many of a backbone's sides, so that the usual resize has the last word.


class Photograph:
    """Upright uint8 RGB pixels. `np.asarray` gives all of them, `(height, width, 3)`.

    Attributes:
        size: Its full width and height.
    """

    def __init__(self, pixels: np.ndarray, jpeg: decode.Jpeg | None = None) -> None:
        """With a `jpeg`, the `pixels` are its smallest decoding."""
        self.size: tuple[int, ...] = jpeg.size if jpeg else pixels.shape[1::-1]
        self._jpeg, self._most = jpeg, _most_reduction(self.size) if jpeg else 1
        self._decoded = {self._most: pixels}

    @staticmethod
    def read(image: ImageLike, name: str = "image") -> "Photograph":
        """Raises all that `read_image` would, since even the smallest decoding reads the whole file."""
        return image if isinstance(image, Photograph) else Photograph(*decode.read(image, name, _most_reduction))

    def whole(self, side: int) -> np.ndarray:
        return self.cut((0, 0, *self.size), side)

    def cut(self, window: Sequence[int], side: int) -> np.ndarray:
        """Returns a window `(x0, y0, x1, y1)` of it, with enough pixels to be resized to a square of this `side`."""
        shorter = min(window[2] - window[0], window[3] - window[1])
        pixels = self._pixels(min(self._most, _largest_up_to(shorter / (MARGIN * side))))
        reduced, full = np.tile(pixels.shape[1::-1], 2), np.tile(self.size, 2)
        x0, y0, x1, y1 = (np.asarray(window[:4], np.int64) * reduced + full // 2) // full
        return pixels[y0:y1, x0:x1]

    def has_views_of(self, other: "Photograph") -> bool:
        """Says whether all their cuts are the same. A large JPEG's differ a little from its array's."""
        mine, theirs = (own._jpeg and own._jpeg.content for own in (self, other))
        return mine == theirs and (mine is not None or self.has_pixels_of(other))

    def has_pixels_of(self, other: "Photograph") -> bool:
        if self is other or self.size != other.size:
            return self is other
        reduction = min(self._most, other._most)
        return np.array_equal(self._pixels(reduction), other._pixels(reduction))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self._pixels(1), dtype, copy=copy)

    def _pixels(self, reduction: int) -> np.ndarray:
        if self._jpeg and reduction not in self._decoded:
            self._decoded[reduction] = decode.read(self._jpeg.content, self._jpeg.name, lambda size: reduction)[0]
        return self._decoded[reduction]


def _most_reduction(size: Sequence[int]) -> int:
    return _largest_up_to(min(size) / LEAST_SIDE)


def _largest_up_to(limit: float) -> int:
    return max(reduction for reduction in REDUCTIONS if reduction <= max(limit, 1))
