"""The shipped kind of counter."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, cast

import keras
import numpy as np
import tensorflow as tf

from tfcount.counting import answers
from tfcount.counting.by_view import evidence, queries, stop_rule, supervision, totals, zooming
from tfcount.counting.by_view.config import ViewCounterConfig
from tfcount.counting.by_view.head import Order, Picks, ViewHead
from tfcount.counting.by_view.queries import Query, is_qualified
from tfcount.counting.by_view.view_stages import ViewStages
from tfcount.counting.detector_model import DetectorCounter
from tfcount.counting.top_regions import Patches, gather_rows
from tfcount.images.resize import check_pixels, resize_one
from tfcount.io.weights import named_weights
from tfcount.text import qualifier_words, whole_question
from tfcount.types import Assessed, HeadOutputs, ParsedQuestions, Tensor

WHOLE_VIEW = (0.0, 0.0, 1.0, 1.0)
_COLOURED_THINGS = "car shirt cup umbrella chair bus flower bird ball hat dog box".split()


@keras.saving.register_keras_serializable(package="tfcount")
class ViewCounter(DetectorCounter[ViewCounterConfig]):
    """Counts, with IRLC, what a whole question asks for, in as many views of a photograph as it needs.

    It also returns `labels`, `confidence`, `low` and `high`. `fit` and `evaluate` see each photograph in one view.
    """

    format_version = 3
    stages_class = ViewStages

    def __init__(
        self, config: ViewCounterConfig, backbone_dir: Path | None = None, with_backbone: bool = True, **kwargs: Any
    ) -> None:
        super().__init__(config, backbone_dir, with_backbone, **kwargs)
        width = self.region_stage.rivals.shape[1]
        self.colours = self.add_weight((queries.NUM_COLOURS, width), "zeros", trainable=False, name="colours")
        self.calibration = self.add_weight((2,), "ones", trainable=False, name="calibration")
        self.calibration.assign([1.0, 0.9])  # `stop_rule.decide`'s temperature and mass, which training fits
        self.head = ViewHead(config, self.feature_width, width, name="head")
        self.head.build()
        self.built = True

    def parse(self, questions: Tensor) -> ParsedQuestions:
        return whole_question.parse(questions)

    def understand(self, question: str) -> Mapping[str, str]:
        return whole_question.understand(question)

    def encode_question(self, readings: Tensor) -> Query:
        """Encodes the first kind of thing in each reading."""
        encoder = self.subject_encoder()
        return queries.query(*queries.wording(readings, self.config.word_buckets), encoder, encoder.without_prompts)

    def set_up_region_stage(self) -> None:
        super().set_up_region_stage()
        names = [f"{colour} {thing}" for colour in qualifier_words.COLOURS for thing in _COLOURED_THINGS]
        by_colour = np.reshape(
            self.subject_encoder()(tf.constant(names))[:, 0], (queries.NUM_COLOURS, -1, self.colours.shape[1])
        )
        self.colours.assign(by_colour.mean(axis=1) - by_colour.mean(axis=(0, 1)))

    def stored_weights(self) -> dict[str, keras.Variable]:
        fixed = {"region_stage/rivals": self.region_stage.rivals, "region_stage/colours": self.colours}
        return {**fixed, "calibration": self.calibration, **named_weights(self.head)}

    # One view

    def select(self, patches: Patches, query: Query, number: int) -> evidence.ViewRegions:
        available = patches["features"].shape[1]
        number = min(number, available) if available else tf.minimum(number, tf.shape(patches["features"])[1])
        return evidence.select(patches, query, self.region_stage.rivals.value, self.colours.value, number)

    def pick(
        self,
        regions: evidence.ViewRegions,
        features: Tensor,
        query: Query,
        window: Tensor = WHOLE_VIEW,
        training: bool = False,
    ) -> Picks:
        """`features` are the regions', and `window` is the part of the photograph that the view shows."""
        is_placed = queries.are_placed(query, zooming.in_photograph(regions["boxes"], tf.convert_to_tensor(window)))
        return self.head(regions, features, query, is_placed, training=training)

    def see(self, patches: Patches, query: Query, window: Tensor) -> tuple[zooming.Seen, Order]:
        """Counts in one view, for one query."""
        picks = self.pick_in(patches, query, window)
        doubt = evidence.misnaming(patches, query) * tf.cast(tf.reduce_all(window == WHOLE_VIEW), tf.float32)
        count_logits = stop_rule.doubting_many(picks["count_logits"], doubt)
        temperature, mass = tf.unstack(self.calibration.value)
        verdict = stop_rule.decide(count_logits, picks["margins"], temperature, mass, self.config.zero_weight)
        crowding = tf.where(doubt > 0.5, 0.0, tf.math.expm1(picks["crowding"]))
        seen = zooming.Seen(
            picks["boxes"], tf.sigmoid(picks["margins"]), picks["presence"], **verdict, crowding=crowding
        )
        return zooming.Seen(*(values[0] for values in seen)), cast(
            Order, {name: dict(picks)[name] for name in Order.__annotations__}
        )

    def run_head(
        self, image: Patches, queries: Query, max_count: int | None = None, training: bool = False
    ) -> tuple[HeadOutputs, Tensor]:
        picks = self.pick_in(image, queries, WHOLE_VIEW, training)
        count, turn = (
            stop_rule.decide(picks["count_logits"], picks["margins"], zero_weight=self.config.zero_weight)["count"],
            tf.range(tf.shape(picks["margins"])[1]),
        )
        is_counted = turn < count[:, None]
        counted = {
            "count": count,
            "weights": tf.cast(is_counted, tf.float32),
            "indices": tf.where(is_counted, turn, -1),
        }
        return cast(
            HeadOutputs,
            {
                **counted,
                "confidences": tf.sigmoid(picks["margins"]),
                "picks": picks,
                "is_qualified": is_qualified(queries),
            },
        ), picks["boxes"]

    def count_loss(self, outputs: HeadOutputs, boxes: Tensor, counts: Tensor) -> Tensor:
        own = cast(dict[str, Any], outputs)
        return supervision.count_loss(own["picks"], counts, own["is_qualified"], self.config)

    def pick_in(self, patches: Patches, query: Query, window: Tensor, training: bool = False) -> Picks:
        regions = self.select(patches, query, self.config.view_regions)
        return self.pick(regions, gather_rows(patches["features"], regions["indices"]), query, window, training)

    # A whole photograph

    def answer_width(self, max_count: int | None = None) -> int:
        most = self.config.view_regions * max(self.config.max_views, self.config.MOST_ZOOM**2)
        return min(max_count or self.config.max_count, most)

    def limits(self, size: Tensor, zoom: Tensor, max_count: int | None) -> zooming.Limits:
        config = self.config
        values = (size, zoom, self.answer_width(max_count), config.max_views, config.crowded_view, config.image_size)
        return zooming.Limits(*(tf.cast(value, spec.dtype) for value, spec in zip(values, zooming.LIMITS, strict=True)))

    def plan(self, kind: Tensor, query: Query, whole: Patches, zoom: Tensor) -> totals.Plan:
        """`kind (1,)` is the reading that `query` encodes, and `zoom` is the caller's."""
        return totals.Plan(query, zoom, tf.constant(self.config.spread, tf.float32), tf.ones(()))

    def answer_closely(
        self,
        reading: Tensor,
        whole: Patches,
        pixels: Tensor,
        encode_image: Callable[[Tensor], Tensor],
        zoom: Tensor,
        max_count: int | None = None,
    ) -> Assessed:
        size = tf.shape(pixels)[1::-1]

        def see(query: Query, state: zooming.Search) -> zooming.Seen:
            x0, y0, x1, y1 = tf.unstack(state.window)

            def closer() -> Patches:
                return self.describe(encode_image(resize_one(pixels[y0:y1, x0:x1], self.config.image_size)[None]))

            patches = tf.cond(state.views == 0, lambda: whole, closer)
            return self.see(
                patches, query, tf.cast(state.window, tf.float32) / tf.cast(tf.tile(size, [2]), tf.float32)
            )[0]

        limits = self.limits(size, zoom, max_count)
        found = totals.count(
            reading, lambda kind: self.plan(kind, self.encode_question(kind), whole, limits.zoom), see, limits
        )
        return answers.padded(found, self.answer_width(max_count))

    def call(self, inputs: tuple[Any, Tensor], training: bool = False, for_loss: bool = False) -> Mapping[str, Any]:
        given, parts = inputs[0], self.parse(inputs[1])
        if training or for_loss:
            is_list = tf.strings.regex_full_match(parts["reading"], f".*{whole_question.BETWEEN_KINDS}.*")
            outputs = dict(super().call(inputs, training, for_loss))
            return {**outputs, "error": tf.where(is_list, "A list's total teaches no kind.", outputs["error"])}
        self.check_unpadded(given)
        has_pixels, side = not isinstance(given, Mapping), self.config.image_size
        if has_pixels:
            check_pixels(given)

        def answer_row(row: Tensor) -> Assessed:
            if has_pixels:
                pixels, zoom = tf.cast(given[row], tf.uint8), zooming.AUTO
                whole = self.describe(self.encode_image(resize_one(pixels, side)[None]))
            else:
                pixels, zoom = tf.zeros((side, side, 3), tf.uint8), 1
                whole = self.describe(tf.gather(given["features"], [row]), tf.gather(given["boxes"], [row]))
            return self.answer_closely(parts["reading"][row], whole, pixels, self.encode_image, zoom)

        specs = tf.nest.map_structure(lambda blank: tf.TensorSpec.from_tensor(tf.constant(blank)), self.blank_answer())
        rows = tf.range(tf.size(parts["reading"]))
        counted = tf.map_fn(answer_row, rows, fn_output_signature=specs, parallel_iterations=1)
        return answers.with_errors(parts, counted, self.blank_answer())
