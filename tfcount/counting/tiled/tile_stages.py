"""A `TiledCounter`'s stages for Python: the same steps as in an export, with each tile and each text encoded once."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import tensorflow as tf

from tfcount.backbones.batches import BatchedEncoder
from tfcount.counting.stages import Answer, Stages
from tfcount.counting.tile_source import TileSource, Window
from tfcount.counting.tiled import answering, queries
from tfcount.counting.tiled.batched_detector import BatchedDetector
from tfcount.counting.tiled.matching import grid, name_check
from tfcount.counting.tiled.matching.matcher import Matcher
from tfcount.counting.tiled.queries import Query
from tfcount.counting.tiled.views import Networks, View, Viewer
from tfcount.drawing.shaded_regions import RankedSteps
from tfcount.errors import QuestionError
from tfcount.formats.guides import Guides
from tfcount.graphs import graph
from tfcount.images.photograph import Photograph
from tfcount.images.resize import resize_array
from tfcount.text import whole_question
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
        wording = graph(lambda kinds: queries.wording(kinds, model.config.word_buckets), one_text)
        self._detect = BatchedDetector(model)
        self._expected: Sequence[str] = ()
        self._alone = graph(lambda texts: model.backbone.text_encoder().without_prompts(texts), one_text)
        name_code = graph(lambda kinds: self._matcher.name_code(kinds), one_text)
        self._wording, self._name_code = (
            functools.lru_cache(_TEXTS_KEPT)(_of_one(own)) for own in (wording, name_code)
        )
        self.kind_query = functools.lru_cache(_TEXTS_KEPT)(self._encode_kind)

    def prepare(self, question: str) -> None:
        self._queries(question)

    def expect(self, questions: Sequence[str]) -> None:
        self._expected = questions

    def answer(
        self, described: Any, question: str, max_count: int | None = None, tiles: TileSource | None = None
    ) -> Answer:
        """Without `tiles`, it counts in the one image that is `described`."""
        side = self.model.config.image_size
        tiles = tiles or TileSource((side, side), lambda: Photograph(np.zeros((side, side, 3), np.uint8)), zoom=1)
        return self.guided(described, question, max_count, tiles, Guides())

    def guided(
        self,
        described: Any,
        question: str,
        max_count: int | None,
        tiles: TileSource,
        guides: Guides,
        source: TileSource | None = None,
    ) -> Answer:
        parts, seen = self.understand(question), list[Detections]()
        boxes, signs = guides.boxes_in((source or tiles).size)
        if len(boxes) and not self.model.matcher:
            raise QuestionError(self.model.NO_MATCHER)
        if len(boxes) and BETWEEN_KINDS in parts["reading"]:
            raise QuestionError(whole_question.LIST_WITH_EXAMPLES)

        coming, self._expected = self._expected or [question], ()

        def detect(view: View, later: Callable[[], Iterable[View]]) -> Detections:
            def of_questions() -> Iterator[View]:
                return (view._replace(query=query) for text in coming for query in self._queries(text))

            seen[1:] = [self._detect(view, of_questions if view.patches is described else later)]
            return seen[-1]

        networks = Networks(
            lambda kind: self._wording(kind.numpy()[0])[0],
            lambda kind: self.kind_query(kind.numpy()[0]),
            detect,
            lambda kind: self._name_code(kind.numpy()[0]),
        )
        photograph = self.photograph(tiles, described)
        marked = map(tf.constant, (boxes, signs, guides.zone_in(tiles.size)))
        drawn: Any = (*marked, self.photograph(source) if source else photograph, tf.constant(source is None))
        total = answering.answer(self.model, parts["reading"], photograph, networks, tiles.zoom, max_count, drawn)
        return _answer(parts, *tf.nest.map_structure(np.asarray, (total, seen)))

    def photograph(self, tiles: TileSource, described: Any = None) -> Viewer:
        """`described` is the whole of it, if that is at hand."""
        coming: list[Any] = [tuple]

        def later(*more: int) -> Iterator[Window]:
            windows, coming[0] = coming[0], tuple
            return ((*_window(own), *more) for get in [windows] for own in get())

        def expect(done: Tensor, windows: Any) -> None:
            coming[0] = windows
            if tiles.on_progress:
                tiles.report(int(done), len(windows()))

        @functools.lru_cache(2 * self._detect.batch_size)  # A batch's tiles are asked for twice.
        def described_in(window: Window) -> Any:
            return self.describe(tiles.features(window, self.features, later()))

        def patches(window: Tensor) -> Any:
            return described_in(_window(window))

        def tile(window: Tensor, span: Tensor) -> Any:
            own = tiles.features((*_window(window), int(span)), self._tiles, later(int(span)), self._padded)
            return {name: values[None] for name, values in own.items()}

        def image_code(window: Tensor) -> Tensor:
            return tiles.features(_window(window), self._image_codes)

        def whole() -> Any:
            return patches(tf.constant((0, 0, *tiles.size))) if described is None else described

        return Viewer(tf.constant(tiles.size, tf.int32), whole, patches, tile, image_code, expect)

    @property
    def _matcher(self) -> Matcher:
        return cast(Matcher, self.model.matcher)

    @functools.cached_property
    def _tiles(self) -> BatchedEncoder:
        self._matcher.encoder()
        encode = functools.partial(self._matcher.encode_tiles, xla=True, precision=self.precision)
        return BatchedEncoder(encode, self._matcher.config.image_size)

    @functools.cached_property
    def _image_codes(self) -> BatchedEncoder:
        encode = functools.partial(self._matcher.name_check().image_code, xla=True, precision=self.precision)
        return BatchedEncoder(encode, name_check.SIDE)

    def _padded(self, pixels: np.ndarray, window: Window) -> Tensor:
        return grid.padded(resize_array(pixels, self._matcher.config.image_size), tf.constant(window[:4]), window[4])

    def _queries(self, question: str) -> list[Query]:
        return [self.kind_query(kind.encode()) for kind in self.understand(question)["reading"].split(BETWEEN_KINDS)]

    def _encode_kind(self, kind: bytes) -> Query:
        """An empty text's query is masked, so it is not worth loading the text tower for."""
        nothing = tf.zeros((1, len(self.model.config.prompts), self.model.backbone.query_width))

        def with_prompts(texts: Tensor) -> Tensor:
            return self.subject_queries(text.decode()) if (text := texts.numpy()[0]) else nothing

        def alone(texts: Tensor) -> Tensor:
            return self._alone(texts) if texts.numpy()[0] else nothing[:, 0]

        numbers, texts = self._wording(kind)
        return queries.query(numbers, texts, with_prompts, alone)


def _of_one(function: Any) -> Any:
    return lambda kind: function([kind])


def _window(window: Tensor) -> Window:
    return tuple(np.asarray(window).tolist())


def _answer(parts: Any, total: Detections, seen: list[Detections]) -> Answer:
    count, boxes, scores = int(total["count"]), total["boxes"], total["scores"]
    steps = RankedSteps(boxes, np.arange(count), scores)
    for first in seen if len(seen) == 1 else ():
        is_its_own = first["count"] in (count, 0) or total["capped"]  # "The left one" counts fewer than the head.
        if is_its_own and np.array_equal(first["boxes"][:count], boxes):
            steps = RankedSteps(first["boxes"], steps.picks, first["scores"], first["count_probabilities"])
    weights = (np.arange(len(steps.boxes)) < count).astype(np.float32)
    details = {"indices": steps.picks, "weights": weights, "region_boxes": steps.boxes}
    found = (count, boxes, scores, bool(total["capped"]), details, [label.decode() for label in total["labels"]])
    certainty = (float(total["confidence"]), int(total["low"]), int(total["high"]))
    return Answer(parts["subject"], parts["ignored"], *found, *certainty, steps)
