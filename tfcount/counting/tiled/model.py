"""The shipped kind of counter."""

import functools
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict, cast

import keras
import numpy as np
import tensorflow as tf

from tfcount.backbones import owlvit
from tfcount.backbones.detector import Detector, Patches
from tfcount.counting import detections
from tfcount.counting.counter import Compiler, Counter, Drawn
from tfcount.counting.tiled import answering, queries, tiling, totals
from tfcount.counting.tiled.adapters.lessons import Adapters, Lesson
from tfcount.counting.tiled.config import TiledConfig, TilingRule
from tfcount.counting.tiled.matching import grid, name_check
from tfcount.counting.tiled.matching.config import MatchingRule
from tfcount.counting.tiled.matching.matcher import Matcher, StoredMatcher
from tfcount.counting.tiled.queries import Query
from tfcount.counting.tiled.tile_head import WHOLE_IMAGE, TileHead
from tfcount.counting.tiled.tile_stages import TileStages
from tfcount.counting.tiled.views import Networks, Viewer
from tfcount.errors import TfcountError
from tfcount.formats.examples import Question
from tfcount.images.graph_photograph import GraphPhotograph, Pixels
from tfcount.images.resize import check_pixels, resize_one
from tfcount.saving import unoptimized
from tfcount.text import whole_question
from tfcount.types import Detections, Labels, Tensor


@keras.saving.register_keras_serializable(package="tfcount")
class TiledCounter(Counter[TiledConfig]):
    """The shipped kind of `Counter`. It reads the whole question, and cuts a photograph into as many tiles as it needs.

    Its `matcher` counts many alike things, from examples or from exemplars that it finds.

    `fit` and `evaluate` see each photograph whole, and reach neither the matcher nor the lessons that `learn` adds.
    """

    stages_class = TileStages
    NO_MATCHER = "This model takes no examples. `tfcount train --config=matcher` teaches it to."

    class Arguments(TypedDict):
        tiling: dict[str, float]
        lessons: list[Lesson]
        matcher: StoredMatcher | None

    def __init__(
        self,
        config: TiledConfig,
        tiling: Mapping[str, float] | None = None,
        lessons: Sequence[Lesson] = (),
        matcher: StoredMatcher | None = None,
        backbone_dir: Path | None = None,
        with_backbone: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(config, **kwargs)
        self.backbone = Detector(owlvit.fetch(config, backbone_dir), config.image_size, config.prompts, with_backbone)
        self.feature_width, self.takes_photographs = self.backbone.feature_width, with_backbone
        self.head: TileHead[Any] = pkgutil.resolve_name(config.head_path)(config, self.backbone)
        self.adapters = Adapters(lessons, config, self.backbone) if lessons else None
        self.matcher = Matcher(matcher, self.backbone.query_width, backbone_dir) if matcher else None
        self._rule = np.array(TilingRule(**(tiling or {})))
        self.built = True

    @classmethod
    def check_stored(cls, config: TiledConfig, arguments: Mapping[str, Any], where: object) -> None:
        if set(arguments["tiling"]) != set(TilingRule._fields):
            raise TfcountError(f"{where}: damaged (its tiling has other values than {', '.join(TilingRule._fields)}).")
        if (matcher := arguments["matcher"]) and set(matcher["rule"]) != set(MatchingRule._fields):
            raise TfcountError(f"{where}: damaged (its matcher's rule has other values than this version's).")

    def arguments(self) -> Arguments:
        rule = TilingRule(*self._rule.tolist())
        lessons, matcher = self.adapters.lessons if self.adapters else [], self.matcher.stored if self.matcher else None
        return {"tiling": rule._asdict(), "lessons": lessons, "matcher": matcher}

    def stored_weights(self) -> dict[str, keras.Variable]:
        parts = (self.head, self.adapters, self.matcher)
        return {name: weight for part in parts if part for name, weight in part.stored_weights().items()}

    # One tile

    def encode_question(self, readings: Tensor) -> Query:
        """Encodes the first kind of thing in each reading."""
        encoder = self.backbone.text_encoder()
        return queries.query(*queries.wording(readings, self.config.word_buckets), encoder, encoder.without_prompts)

    def describe(self, features: Tensor, boxes: Tensor | None = None) -> Patches:
        return self.head.describe(self.backbone.describe(features, boxes))

    def offered_regions(self, image: Patches, queries: Callable[[], Tensor] | None) -> Mapping[str, Tensor]:
        return self.head.subject_regions(image, queries()) if queries else image

    def detect(self, patches: Patches, query: Query, window: Tensor) -> Detections:
        """Counts in one tile, for one query of a `plan`. The result has no batch axis."""
        if self.adapters:
            found = self.adapters.detect(self.head, patches, query, window)
        else:
            found = self.head.detect(patches, query, window)
        return tf.nest.map_structure(lambda values: values[0], found)

    # A whole photograph

    def answer_width(self, max_count: int | None = None) -> int:
        most = self.config.view_regions * max(self.config.max_views, self.config.MOST_ZOOM**2)
        return min(max_count or self.config.max_count, most)

    def limits(self, size: Tensor, zoom: Tensor, max_count: int | None = None) -> tiling.Limits:
        config, width = self.config, self.answer_width(max_count)
        values = (size, zoom, width, config.max_views, config.crowded_view, config.image_size, self._rule.tolist())
        return tiling.Limits._make(map(tf.convert_to_tensor, values, (spec.dtype for spec in tiling.LIMITS)))

    def plan(self, kind: Tensor, query: Query, whole: Patches, zoom: Tensor) -> totals.Plan:
        """`kind (1,)` is the reading that `query` encodes, and `zoom` is the caller's."""
        usual = totals.Plan(query, zoom, tf.constant(self.config.spread, tf.float32), tf.ones(()), tf.constant(np.inf))
        return self.adapters.plan(kind, whole, usual) if self.adapters else usual

    def answer_one(
        self,
        reading: Tensor,
        whole: Any,
        photograph: GraphPhotograph,
        zoom: Tensor,
        compiled: Compiler,
        max_count: int | None = None,
        drawn: Drawn | None = None,
    ) -> Detections:
        matcher, drawn = cast(Matcher, self.matcher), drawn or Drawn.nothing(photograph)
        given, source = self._viewer(photograph, whole, compiled), self._viewer(drawn.source, None, compiled)
        detect, name_code = _once_in_a_graph(self.detect), _once_in_a_graph(lambda kind: matcher.name_code(kind))
        networks = Networks(
            lambda kind: queries.wording(kind, self.config.word_buckets)[0],
            self.encode_question,
            lambda view, later: detect(*view),
            lambda kind: photograph.once("name", kind, lambda: name_code(kind)),
        )
        marks = (drawn.boxes, drawn.signs, drawn.zone, source, drawn.is_own)
        total = answering.answer(self, reading, given, networks, zoom, max_count, marks)
        return detections.padded(total, self.answer_width(max_count))

    def answer_graph(self, answer: Callable[..., Detections], inputs: Any = None) -> Callable[..., Detections]:
        return unoptimized.graph(answer, inputs)

    def _viewer(self, photograph: GraphPhotograph, whole: Any, compiled: Compiler) -> Viewer:
        matcher = cast(Matcher, self.matcher)

        def squeezed(own: GraphPhotograph, window: Tensor, side: int) -> Tensor:
            return resize_one(own.cut(window, side), side)

        def patches(own: GraphPhotograph, window: Tensor) -> Patches:
            side = self.config.image_size
            encode = compiled(self.encode_image, side)
            return self.describe(own.once("patches", window, lambda: encode(squeezed(own, window, side)[None])))

        def tile(own: GraphPhotograph, window: Tensor, span: Tensor) -> Any:
            side = matcher.config.image_size
            encode, key = compiled(matcher.encode_tiles, side), tf.concat([window, span[None]], axis=0)
            return own.once("tile", key, lambda: encode(grid.padded(squeezed(own, window, side), window, span)[None]))

        def image_code(own: GraphPhotograph, window: Tensor) -> Tensor:
            encode = compiled(matcher.name_check().image_code, name_check.SIDE)
            return own.once("code", window, lambda: encode(squeezed(own, window, name_check.SIDE)[None])[0])

        views = (functools.partial(_once_in_a_graph(view), photograph) for view in (patches, tile, image_code))
        return Viewer(photograph.size, lambda: whole, *views)

    # Keras's methods

    def call(self, inputs: tuple[Any, Tensor], training: bool = False, for_loss: bool = False) -> Mapping[str, Any]:
        given, parts = inputs[0], self.parse(inputs[1])
        if training or for_loss:
            query, window = self.encode_question(parts["reading"]), tf.constant(WHOLE_IMAGE)
            regions = self.head.regions(self.describe_input(given), query, self.config.view_regions)
            outputs = self.head(regions, query, window, training=bool(training))
            is_list = tf.strings.regex_full_match(parts["reading"], f".*{whole_question.BETWEEN_KINDS}.*")
            return {
                "count": tf.where(parts["error"] == "", self.head.answer(outputs)["count"], -1),
                "error": tf.where(is_list, "A list's total teaches no kind.", parts["error"]),
                "head_outputs": (outputs, query, regions["boxes"]),
            }
        has_pixels, side = not isinstance(given, Mapping), self.config.image_size
        (check_pixels if has_pixels else self.check_unpadded)(given)

        compiled = functools.cache(lambda encode, side: _once_in_a_graph(encode))

        def answer(reading: Tensor, whole: Any, pixels: Tensor, zoom: Tensor) -> Detections:
            return self.answer_one(reading, whole, Pixels(pixels), zoom, compiled)

        # Eagerly, only the steps that are needed are taken, and only their backbones are loaded.
        answer_one = answer if tf.executing_eagerly() else self.answer_graph(answer)

        def answer_row(row: Tensor) -> Detections:
            if has_pixels:
                pixels, zoom = tf.cast(given[row], tf.uint8), tiling.AUTO
                whole = self.describe(self.encode_image(resize_one(pixels, side)[None]))
            else:
                pixels, zoom = tf.zeros((side, side, 3), tf.uint8), 1
                whole = self.describe(tf.gather(given["features"], [row]), tf.gather(given["boxes"], [row]))
            return answer_one(parts["reading"][row], whole, pixels, zoom)

        specs = tf.nest.map_structure(lambda blank: tf.TensorSpec.from_tensor(tf.constant(blank)), self.blank_answer())
        rows = tf.range(tf.size(parts["reading"]))
        answer_row = tf.autograph.experimental.do_not_convert(answer_row)
        counted = tf.map_fn(answer_row, rows, fn_output_signature=specs, parallel_iterations=1)
        return detections.with_errors(parts, counted, self.blank_answer())

    def predict(self, *args: Any, **kwargs: Any) -> Any:
        with unoptimized.calls():
            return super().predict(*args, **kwargs)

    def fit(self, *args: Any, **kwargs: Any) -> Any:
        if self.adapters:
            raise TfcountError("`fit` would shift the head that the lessons correct. Fit first, and then `learn`.")
        return super().fit(*args, **kwargs)

    def head_losses(self, outputs: tuple[Any, Query, Tensor], labels: Labels) -> dict[str, Tensor]:
        own, query, boxes = outputs
        if "objects" not in labels:
            true_boxes = labels.get("boxes", boxes[:, :0])
            objects = tf.numpy_function(self._match, [boxes, true_boxes], tf.int32, stateful=False)
            labels = {**labels, "objects": tf.ensure_shape(objects, boxes.shape[:2])}
        return self.head.compute_loss(own, labels, query)

    def _match(self, boxes: np.ndarray, true_boxes: np.ndarray) -> np.ndarray:
        real = (own[np.all(own[:, 2:] > own[:, :2], axis=1)] for own in true_boxes)
        questions = (Question("", "", len(own), boxes=tuple(map(tuple, own))) for own in real)
        return np.array(list(map(self.head.match, boxes, questions)), np.int32)


def _once_in_a_graph(function: Callable[..., Any]) -> Callable[..., Any]:
    """Several steps call it, and it need be traced only for the first."""
    return function if tf.executing_eagerly() else tf.function(function, autograph=False, reduce_retracing=True)
