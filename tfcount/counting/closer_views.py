"""Gives a counter closer views of one photograph, and encodes each of them once."""

import dataclasses
from collections.abc import Callable

import numpy as np

from tfcount.types import Tensor

Window = tuple[int, ...]  # x0, y0, x1, y1 in pixels
_VIEWS_KEPT = 256


@dataclasses.dataclass(frozen=True)
class CloserViews:
    """What a counter may look at besides the whole photograph.

    Attributes:
        size: The photograph's width and height.
        pixels: Returns it upright. It is only called if a closer view is needed.
        zoom: What `config.parse_zoom` gives.
        on_progress: Is told how many views are done, and how many are known to be needed.
        encoded: The views' features, which further questions about the photograph can share.
    """

    size: tuple[int, ...]
    pixels: Callable[[], np.ndarray]
    zoom: int
    on_progress: Callable[[int, int], object] | None = None
    encoded: dict[Window, Tensor] = dataclasses.field(default_factory=dict)

    def features(self, window: Window, encode: Callable[[np.ndarray], Tensor], done: int = 0, left: int = 0) -> Tensor:
        if self.on_progress:
            self.on_progress(done, done + left)
        if (features := self.encoded.get(window)) is None:
            x0, y0, x1, y1 = window
            features = encode(self.pixels()[y0:y1, x0:x1])
            if len(self.encoded) < _VIEWS_KEPT:
                self.encoded[window] = features
        return features
