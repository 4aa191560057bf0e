"""A `TiledCounter`'s stages for Python: the same steps as in an export, with each tile and each text encoded once."""

import functools
from typing import TYPE_CHECKING, Any

import numpy as np
import tensorflow as tf

from tfcount.counting.stages import Answer, Stages
from tfcount.counting.tile_source import TileSource
from tfcount.counting.tiled import queries, tiling, totals
from tfcount.counting.tiled.queries import Query
from tfcount.drawing.shaded_regions import RankedSteps
from tfcount.graphs import graph
from tfcount.text.whole_question import BETWEEN_KINDS
from tfcount.types import Detections, Tensor

if TYPE_CHECKING:
    from tfcount.counting.tiled.model import TiledCounter

_TEXTS_KEPT = 4096


class TileStages(Stages):
    model: "TiledCounter"
    _rehearsed = ("people sitting", "rare subject")

    def __init__(self, model: "TiledCounter", precision: str | None = None) -> None:
        super().__init__(model, precision)
        one_text = [tf.TensorSpec((1,), tf.string)]
        self._wording = graph(lambda kinds: queries.wording(kinds, model.config.word_buckets), one_text)
        self._detect = graph(model.detect, reduce_retracing=True)
        self._alone = graph(lambda texts: model.backbone.text_encoder().without_prompts(texts), one_text)
        self.kind_query = functools.lru_cache(_TEXTS_KEPT)(self._encode_kind)

    def expect(self, question: str) -> None:
        for kind in self.understand(question)["reading"].split(BETWEEN_KINDS):
            self.kind_query(kind.encode())

    def answer(
        self, described: Any, question: str, max_count: int | None = None, tiles: TileSource | None = None
    ) -> Answer:
        """Without `tiles`, it counts in the one image that is `described`."""
        parts, seen = self.understand(question), list[Detections]()
        size, zoom = (tiles.size, tiles.zoom) if tiles else ((self.model.config.image_size,) * 2, 1)
        limits = self.model.limits(size, zoom, max_count)

        def detect(query: Query, state: tiling.Search) -> Detections:
            window, patches = tuple(state.window.numpy().tolist()), described
            if tiles and int(state.tiles):
                tiles.report(int(state.tiles), len(state.cells))
                patches = self.describe(tiles.features(window, self.features, tiling.later_windows(state, limits)))
            seen[1:] = [self._detect(patches, query, tf.constant(np.divide(window, size * 2), tf.float32))]
            return seen[-1]

        def plan(kind: Tensor) -> totals.Plan:
            return self.model.plan(kind, self.kind_query(kind.numpy()[0]), described, limits.zoom)

        total, first = tf.nest.map_structure(
            np.asarray, (totals.count(parts["reading"], plan, detect, limits), seen[0])
        )
        count, boxes, scores = int(total["count"]), total["boxes"], total["scores"]
        steps = RankedSteps(boxes, np.arange(count), scores)
        is_its_own = first["count"] == count or total["capped"]  # "The left one" counts fewer than the head.
        if len(seen) == 1 and is_its_own and np.array_equal(first["boxes"][:count], boxes):
            steps = RankedSteps(first["boxes"], steps.picks, first["scores"], first["count_probabilities"])
        weights = (np.arange(len(steps.boxes)) < count).astype(np.float32)
        details = {"indices": steps.picks, "weights": weights, "region_boxes": steps.boxes}
        found = (count, boxes, scores, bool(total["capped"]), details, [label.decode() for label in total["labels"]])
        certainty = (float(total["confidence"]), int(total["low"]), int(total["high"]))
        return Answer(parts["subject"], parts["ignored"], *found, *certainty, steps)

    def _encode_kind(self, kind: bytes) -> Query:
        """An empty text's query is masked, so it is not worth loading the text tower for."""
        nothing = tf.zeros((1, len(self.model.config.prompts), self.model.backbone.query_width))

        def with_prompts(texts: Tensor) -> Tensor:
            return self.subject_queries(text.decode()) if (text := texts.numpy()[0]) else nothing

        def alone(texts: Tensor) -> Tensor:
            return self._alone(texts) if texts.numpy()[0] else nothing[:, 0]

        numbers, texts = self._wording([kind])
        return queries.query(numbers, texts, with_prompts, alone)
