"""Cuts a photograph's tiles, and encodes each of them once."""

import dataclasses
import itertools
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from tfcount.backbones.batches import BatchedEncoder
from tfcount.images.photograph import Photograph

Window = tuple[int, ...]  # x0, y0, x1, y1 in pixels
_TILES_KEPT = 400


@dataclasses.dataclass(frozen=True)
class TileSource:
    """What a counter may look at besides the whole photograph.

    Attributes:
        size: The photograph's width and height.
        read: Returns it. It is only called if a tile is needed.
        zoom: What `config.parse_zoom` gives.
        on_progress: Is told how many tiles are done, and how many are known to be needed.
        encoded: The tiles' features, which further questions about the photograph can share.
    """

    size: tuple[int, ...]
    read: Callable[[], Photograph]
    zoom: int = 0
    on_progress: Callable[[int, int], object] | None = None
    encoded: dict[Any, Any] = dataclasses.field(default_factory=dict)

    def report(self, done: int, left: int) -> None:
        if self.on_progress:
            self.on_progress(done, done + left)

    def features(
        self,
        window: Window,
        encoder: BatchedEncoder,
        later: Iterable[Window] = (),
        prepare: Callable[[np.ndarray, Window], Any] = lambda pixels, window: pixels,
    ) -> Any:
        """The `later` windows, which will be asked for, fill up this one's batch. `prepare` makes a cut a tile."""
        if (encoder, window) not in self.encoded:
            new = (own for own in later if own != window and (encoder, own) not in self.encoded)
            batch = [window, *itertools.islice(new, encoder.batch_size - 1)]
            tiles = [prepare(self.read().cut(own, encoder.image_size), own) for own in batch]
            self.encoded.update(zip(((encoder, own) for own in batch), encoder.each(tiles), strict=True))
            for surplus in list(self.encoded)[_TILES_KEPT : -len(batch)]:
                del self.encoded[surplus]
        return self.encoded[encoder, window]
