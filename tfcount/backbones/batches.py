"""Takes images through a backbone in batches of one size, so that none of them depends on the others."""

import concurrent.futures
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfcount.backbones import hardware
from tfcount.graphs import graph
from tfcount.images.photograph import Photograph
from tfcount.images.read_ahead import ReadAhead
from tfcount.images.resize import resize_array
from tfcount.types import Tensor


class BatchedEncoder:
    """Call it with a photograph, for what `encode` makes of it, without the batch's axis."""

    def __init__(self, encode: Callable[[Tensor], Any], image_size: int) -> None:
        self._encode, self.image_size = graph(encode), image_size
        self.batch_size = hardware.batch_size()
        self._ahead: ReadAhead | None = None
        self._waiting = list[tuple[Photograph, Any]]()

    def follow(self, ahead: ReadAhead | None) -> None:
        """Has the photographs that are read `ahead` fill up each batch. Their results wait until they are asked for."""
        self._ahead = ahead
        if ahead:
            ahead.depth = self.batch_size

    def __call__(self, photograph: Photograph, meanwhile: Callable[[], None] | None = None) -> Any:
        """`meanwhile` is called while the backbone is compiled and run, which leaves Python free."""
        while self._waiting:
            own, result = self._waiting.pop(0)
            if own is photograph:
                return result
        others = self._ahead.upcoming()[: self.batch_size - 1] if self._ahead and self.batch_size > 1 else []
        first, *rest = self.each([own.whole(self.image_size) for own in (photograph, *others)], meanwhile)
        self._waiting = list(zip(others, rest, strict=True))
        return first

    def each(self, images: Sequence[np.ndarray], meanwhile: Callable[[], None] | None = None) -> list[Any]:
        """Takes upright pixels, each `(height, width, 3)`."""
        results = []
        for start in range(0, len(images), self.batch_size):
            batch = [resize_array(pixels, self.image_size) for pixels in images[start : start + self.batch_size]]
            views = tf.stack(batch + batch[:1] * (self.batch_size - len(batch)))
            encoded = self._beside(meanwhile, views) if meanwhile and not start else self._encode(views)
            results += [row_of(encoded, index) for index in range(len(batch))]
        return results

    def _beside(self, other_work: Callable[[], None], views: Tensor) -> Any:
        with concurrent.futures.ThreadPoolExecutor(1) as pool:
            encoded = pool.submit(self._encode, views)
            other_work()
        return encoded.result()


def row_of(batch: Any, index: int) -> Any:
    return tf.nest.map_structure(lambda values: values[index], batch)
