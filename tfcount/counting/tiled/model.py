"""The shipped kind of counter."""

import pkgutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict

import keras
import numpy as np
import tensorflow as tf

from tfcount.backbones import owlvit
from tfcount.backbones.detector import Detector, Patches
from tfcount.counting import detections
from tfcount.counting.counter import Counter
from tfcount.counting.tiled import queries, tiling, totals
from tfcount.counting.tiled.adapters.lessons import Adapters, Lesson
from tfcount.counting.tiled.config import TiledConfig, TilingRule
from tfcount.counting.tiled.queries import Query
from tfcount.counting.tiled.tile_head import WHOLE_IMAGE, TileHead
from tfcount.counting.tiled.tile_stages import TileStages
from tfcount.errors import TfcountError
from tfcount.formats.examples import Question
from tfcount.images.resize import check_pixels, resize_one
from tfcount.text import whole_question
from tfcount.types import Detections, Labels, Tensor


@keras.saving.register_keras_serializable(package="tfcount")
class TiledCounter(Counter[TiledConfig]):
    """The shipped kind of `Counter`. It reads the whole question, and cuts a photograph into as many tiles as it needs.

    `fit` and `evaluate` see each photograph whole, and do not reach the lessons that `learn` adds.
    """

    stages_class = TileStages

    class Arguments(TypedDict):
        tiling: dict[str, float]
        lessons: list[Lesson]

    def __init__(
        self,
        config: TiledConfig,
        tiling: Mapping[str, float] | None = None,
        lessons: Sequence[Lesson] = (),
        backbone_dir: Path | None = None,
        with_backbone: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(config, **kwargs)
        self.backbone = Detector(owlvit.fetch(config, backbone_dir), config.image_size, config.prompts, with_backbone)
        self.feature_width, self.takes_photographs = self.backbone.feature_width, with_backbone
        self.head: TileHead[Any] = pkgutil.resolve_name(config.head_path)(config, self.backbone)
        self.adapters = Adapters(lessons, config, self.backbone) if lessons else None
        self._rule = np.array(TilingRule(**(tiling or {})))
        self.built = True

    @classmethod
    def check_stored(cls, config: TiledConfig, arguments: Mapping[str, Any], where: object) -> None:
        if set(arguments["tiling"]) != set(TilingRule._fields):
            raise TfcountError(f"{where}: damaged (its tiling has other values than {', '.join(TilingRule._fields)}).")

    def arguments(self) -> Arguments:
        rule = TilingRule(*self._rule.tolist())
        return {"tiling": rule._asdict(), "lessons": self.adapters.lessons if self.adapters else []}

    def stored_weights(self) -> dict[str, keras.Variable]:
        return self.head.stored_weights() | (self.adapters.stored_weights() if self.adapters else {})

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
        config, rule = self.config, TilingRule(*self._rule.tolist())
        values = (size, zoom, self.answer_width(max_count), config.max_views, config.crowded_view, config.image_size)
        given = (tf.cast(value, spec.dtype) for value, spec in zip(values, tiling.LIMITS, strict=False))
        return tiling.Limits._make([*given, tf.nest.map_structure(tf.constant, rule)])

    def plan(self, kind: Tensor, query: Query, whole: Patches, zoom: Tensor) -> totals.Plan:
        """`kind (1,)` is the reading that `query` encodes, and `zoom` is the caller's."""
        usual = totals.Plan(query, zoom, tf.constant(self.config.spread, tf.float32), tf.ones(()))
        return self.adapters.plan(kind, whole, usual) if self.adapters else usual

    def answer_one(
        self, reading: Tensor, whole: Any, pixels: Tensor, zoom: Tensor, encode_image: Any, max_count: int | None = None
    ) -> Detections:
        size = tf.gather(tf.shape(pixels), [1, 0])  # Grappler gives up at a slice that runs backwards.
        limits = self.limits(size, zoom, max_count)

        def detect(query: Query, state: tiling.Search) -> Detections:
            x0, y0, x1, y1 = tf.unstack(state.window)

            def tile() -> Patches:
                return self.describe(encode_image(resize_one(pixels[y0:y1, x0:x1], self.config.image_size)[None]))

            patches = tf.cond(state.tiles == 0, lambda: whole, tile)
            return self.detect(patches, query, tiling.window_of(state, limits))

        def plan(kind: Tensor) -> totals.Plan:
            return self.plan(kind, self.encode_question(kind), whole, limits.zoom)

        return detections.padded(totals.count(reading, plan, detect, limits), self.answer_width(max_count))

    # Keras's methods

    def call(self, inputs: tuple[Any, Tensor], training: bool = False, for_loss: bool = False) -> Mapping[str, Any]:
        given, parts = inputs[0], self.parse(inputs[1])
        if training or for_loss:
            query, window = self.encode_question(parts["reading"]), tf.constant(WHOLE_IMAGE)
            regions = self.head.regions(self.describe_input(given), query, self.config.view_regions)
            outputs = self.head(regions, query, window, training=bool(training))
            is_list = tf.strings.regex_full_match(parts["reading"], f".*{whole_question.BETWEEN_KINDS}.*")
            return {
                "count": tf.where(parts["error"] == "", self.head.decode(outputs, window)["count"], -1),
                "error": tf.where(is_list, "A list's total teaches no kind.", parts["error"]),
                "head_outputs": (outputs, query, regions["boxes"]),
            }
        has_pixels, side = not isinstance(given, Mapping), self.config.image_size
        (check_pixels if has_pixels else self.check_unpadded)(given)

        def answer_row(row: Tensor) -> Detections:
            if has_pixels:
                pixels, zoom = tf.cast(given[row], tf.uint8), tiling.AUTO
                whole = self.describe(self.encode_image(resize_one(pixels, side)[None]))
            else:
                pixels, zoom = tf.zeros((side, side, 3), tf.uint8), 1
                whole = self.describe(tf.gather(given["features"], [row]), tf.gather(given["boxes"], [row]))
            return self.answer_one(parts["reading"][row], whole, pixels, zoom, self.encode_image)

        specs = tf.nest.map_structure(lambda blank: tf.TensorSpec.from_tensor(tf.constant(blank)), self.blank_answer())
        rows = tf.range(tf.size(parts["reading"]))
        counted = tf.map_fn(answer_row, rows, fn_output_signature=specs, parallel_iterations=1)
        return detections.with_errors(parts, counted, self.blank_answer())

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
