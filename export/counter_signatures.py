"""A counter's signatures. They take one photograph at a time, so that no answer depends on its batch."""

import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf
from tfcount.export import drawn, sent_photograph, signature_parts
from tfcount.export.sent_photograph import SentPhotograph
from tfcount.export.signature_parts import Outputs, Signature, strings, where_no_error

from tfcount.counting.counter import Counter, Drawn
from tfcount.counting.detections import PER_BOX
from tfcount.formats import guides
from tfcount.text import whole_question
from tfcount.types import Detections, Tensor

_LEAST_WIDTH = 20  # What a tiled counter's boxes are padded to, which a client may rely on


class CounterSignatures:
    def __init__(
        self,
        model: Counter[Any],
        xla: bool = False,
        max_count: int | None = None,
        zoom: int = 0,
        precision: str = "float32",
    ) -> None:
        self._model, self._zoom, self._side = model, zoom, model.config.image_size
        compiled = functools.cache(functools.partial(signature_parts.backbone_graph, xla=xla, precision=precision))
        self._encode = compiled(model.encode_image, self._side)
        self._parse = tf.function(model.parse, [strings("questions")], autograph=False)
        self._blanks = model.blank_answer(max_count)
        self._specs = {name: tf.TensorSpec.from_tensor(tf.constant(blank)) for name, blank in self._blanks.items()}
        example = model.describe(tf.zeros((1, 2, model.feature_width)), tf.zeros((1, 2, 4)))
        whole = tf.nest.map_structure(lambda own: tf.TensorSpec((1, None, *own.shape[2:]), own.dtype), example)
        reading = tf.TensorSpec((), tf.string)
        boxes, signs, zone = map(tf.TensorSpec, ((None, 4), (None,), (None, 2)))
        marks = Drawn(boxes, signs, zone, sent_photograph.SPEC, tf.TensorSpec((), tf.bool))

        def answer(reading: Tensor, whole: Any, photograph: SentPhotograph, zoom: Tensor, marks: Drawn) -> Detections:
            return model.answer_one(reading, whole, photograph, zoom, compiled, max_count, marks)

        inputs = [reading, whole, sent_photograph.SPEC, tf.TensorSpec((), tf.int32), marks]
        self._answer_one = model.answer_graph(answer, inputs)

    def all(self) -> dict[str, Signature]:
        images, question = strings("image_bytes"), strings("question")
        regions = signature_parts.region_inputs(self._model.feature_width)
        from_photographs = {
            "serving_default": Signature(self.one_question, [images, question]),
            "many_questions": Signature(self.many_questions, [images, strings("questions", rank=2)]),
        }
        if self._model.config.is_tiled:
            boxes = [tf.TensorSpec((None, None, 4), tf.float32, name) for name in guides.NAMES[:2]]
            from_photographs["guided"] = Signature(
                self.guided, [images, question, *boxes, *map(strings, guides.NAMES[2:])]
            )
        from_regions = {"from_regions": Signature(self.from_regions, [*regions, question])}
        return from_photographs | from_regions if self._model.takes_photographs else from_regions

    def one_question(self, image_bytes: Tensor, question: Tensor) -> Outputs:
        """Rows that have the same photograph share its decoding, and the encoding of all its views."""
        with tf.control_dependencies([_same_length(image_bytes, question)]):
            distinct, images = tf.unique(tf.identity(image_bytes))
        is_same = tf.cast(images[:, None] == images, tf.int32)
        places = tf.stack([images, tf.linalg.diag_part(tf.cumsum(is_same, axis=1, exclusive=True))], axis=1)
        blank = tf.fill((tf.size(distinct), tf.reduce_max(tf.pad(places[:, 1], [(0, 1)])) + 1), "")
        answers = self.many_questions(distinct, tf.tensor_scatter_nd_update(blank, places, question))
        return {name: tf.gather_nd(values, places) for name, values in answers.items()}

    def many_questions(self, image_bytes: Tensor, questions: Tensor) -> Outputs:
        with tf.control_dependencies([_same_length(image_bytes, questions)]):
            parsed = self._parse(tf.reshape(questions, (-1,)))
            parts = {name: tf.reshape(values, tf.shape(questions)) for name, values in parsed.items()}

        def about_image(row: tuple[Tensor, Tensor, Tensor]) -> Outputs:
            content, readings, errors = row
            photograph, error = SentPhotograph.read(content)

            def count(indices: Tensor) -> Outputs:
                whole, nothing = self._whole(photograph), Drawn.nothing(photograph)
                found = self._each(
                    lambda at: self._answer_one(readings[at], whole, photograph, self._zoom, nothing), indices
                )
                return _in_pixels(found, photograph)

            return where_no_error(tf.where(error == "", errors, error), count, self._blanks)

        specs = {name: tf.TensorSpec((None, *spec.shape), spec.dtype) for name, spec in self._specs.items()}
        specs["error"] = tf.TensorSpec((None,), tf.string)
        rows = (image_bytes, parts.pop("reading"), parts["error"])
        return self._trimmed(parts | tf.map_fn(about_image, rows, fn_output_signature=specs, parallel_iterations=1))

    def guided(
        self,
        image_bytes: Tensor,
        question: Tensor,
        examples: Tensor,
        counter_examples: Tensor,
        examples_from: Tensor,
        zone: Tensor,
    ) -> Outputs:
        model: Any = self._model
        others = (examples, counter_examples, examples_from, zone)
        with tf.control_dependencies([_same_length(image_bytes, own) for own in (question, *others)]):
            has_examples = tf.reduce_any(examples != examples[..., :1], axis=(1, 2))
            parts = dict(self._parse(tf.where(has_examples & (question == ""), guides.LIKE_THESE, question)))

        def about_image(row: tuple[Tensor, ...]) -> Outputs:
            content, reading, error, boxes, opposed, source, corners = row
            photograph, of_image = SentPhotograph.read(content)
            marked, of_marks = drawn.read(photograph, boxes, opposed, tf.where(source == content, "", source), corners)
            is_list = tf.strings.regex_full_match(reading, f".*{whole_question.BETWEEN_KINDS}.*")
            refusal = tf.where(is_list, whole_question.LIST_WITH_EXAMPLES, "") if model.matcher else model.NO_MATCHER
            for cause in (of_marks, tf.where(tf.size(marked.signs) > 0, refusal, "")):
                error = tf.where(error == "", cause, error)

            def count(_: Tensor) -> Outputs:
                is_needed = (tf.size(marked.zone) == 0) & ~tf.reduce_any(marked.signs > 0)
                whole = tf.cond(
                    is_needed, lambda: self._whole(photograph), lambda: model.describe(model.blank_features()[None])
                )
                found = self._answer_one(reading, whole, photograph, self._zoom, marked)
                return _in_pixels({name: values[None] for name, values in dict[str, Tensor](found).items()}, photograph)

            answered = where_no_error(tf.where(of_image == "", error, of_image)[None], count, self._blanks)
            return {name: values[0] for name, values in answered.items()}

        rows = (image_bytes, parts.pop("reading"), parts["error"], *others)
        specs = self._specs | {"error": tf.TensorSpec((), tf.string)}
        return self._trimmed(parts | tf.map_fn(about_image, rows, fn_output_signature=specs, parallel_iterations=1))

    def from_regions(self, features: Tensor, boxes: Tensor, region_mask: Tensor, question: Tensor) -> Outputs:
        with tf.control_dependencies([_same_length(features, question)]):
            is_real, error = signature_parts.check_regions(tf.identity(features), boxes, region_mask)
        # A patch whose box lies off the image still bears on the others. The server's padding is one repeated value.
        is_real |= region_mask & tf.reduce_any(features != features[..., :1], axis=-1)
        parts = dict(self._parse(question))
        readings, error = parts.pop("reading"), tf.where(error == "", parts["error"], error)

        def count(at: Tensor) -> Outputs:
            """A region's features compare it with all the others, so padding is taken out first."""
            whole = self._model.describe(*(tf.boolean_mask(own[at], is_real[at])[None] for own in (features, boxes)))
            blank = SentPhotograph.blank(self._side)
            return self._answer_one(readings[at], whole, blank, 1, Drawn.nothing(blank))

        return self._trimmed({**parts, **where_no_error(error, functools.partial(self._each, count), self._blanks)})

    def _whole(self, photograph: SentPhotograph) -> Any:
        return self._model.describe(self._encode(photograph.whole(self._side)[None]))

    def _each(self, count: Callable[[Tensor], Outputs], indices: Tensor) -> Outputs:
        return tf.map_fn(count, indices, fn_output_signature=self._specs, parallel_iterations=1)

    def _trimmed(self, outputs: Outputs) -> Outputs:
        """A tiled counter's room for thousands of boxes would make every response large."""
        width, rows = tf.maximum(tf.reduce_max(outputs["count"]), _LEAST_WIDTH), outputs["count"].shape.rank
        trimmed = PER_BOX if self._model.config.is_tiled else ()
        return {**outputs, **{name: outputs[name][(*[slice(None)] * rows, slice(width))] for name in trimmed}}


def _in_pixels(found: Outputs, photograph: SentPhotograph) -> Outputs:
    return {**found, "boxes": found["boxes"] * tf.cast(tf.tile(photograph.size, [2]), tf.float32)}


def _same_length(images: Tensor, questions: Tensor) -> tf.Operation:
    message = "Each image needs its own question, or row of questions."
    return tf.debugging.assert_equal(tf.shape(images)[0], tf.shape(questions)[0], message)
