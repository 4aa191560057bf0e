"""Takes tiles and questions through a counter's head in batches of one size, as `BatchedEncoder` does a backbone's."""

import itertools
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

import tensorflow as tf

from tfcount.backbones import hardware
from tfcount.backbones.batches import row_of
from tfcount.counting.tiled.views import View
from tfcount.graphs import graph
from tfcount.types import Detections

if TYPE_CHECKING:
    from tfcount.counting.tiled.model import TiledCounter


class BatchedDetector:
    """Is `TiledCounter.detect`. The views that will be asked for `later` fill up a batch, and their results wait."""

    def __init__(self, model: "TiledCounter") -> None:
        self.batch_size = hardware.batch_size() if model.head.takes_batches and not model.adapters else 1
        self._head, self._detect = model.head, graph(model.detect, reduce_retracing=True)
        self._detect_batch = graph(self._in_a_batch, reduce_retracing=True)
        self._waiting = list[tuple[View, Detections]]()

    def __call__(self, view: View, later: Callable[[], Iterable[View]]) -> Detections:
        if self.batch_size == 1:
            return self._detect(*view)
        if (at := self._place(view)) is not None:
            return self._waiting.pop(at)[1]
        new = (own for own in later() if not _is_same(own, view) and self._place(own) is None)
        first, *rest = self.each(views := [view, *itertools.islice(new, self.batch_size - 1)])
        self._waiting = [*self._waiting, *zip(views[1:], rest, strict=True)][-4 * self.batch_size :]
        return first

    def each(self, views: list[View]) -> list[Detections]:
        return self._detect_batch(views + views[:1] * (self.batch_size - len(views)))[: len(views)]

    def _in_a_batch(self, views: list[View]) -> list[Detections]:
        shaped = (view._replace(window=view.window[None, None]) for view in views)
        found = self._head.detect(*tf.nest.map_structure(lambda *rows: tf.concat(rows, axis=0), *shaped))
        return [row_of(found, row) for row in range(len(views))]

    def _place(self, view: View) -> int | None:
        return next((at for at, (own, _) in enumerate(self._waiting) if _is_same(own, view)), None)


def _is_same(first: View, second: View) -> bool:
    return first.patches is second.patches and first.query is second.query
