"""A counter's signatures."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf
from tfcount.export import signature_parts
from tfcount.export.graph_decode import decode_batch
from tfcount.export.signature_parts import Outputs, Signature

from tfcount.counting.model import Counter
from tfcount.types import Tensor


class CounterSignatures:
    def __init__(
        self, model: Counter[Any, Any], xla: bool = False, max_count: int | None = None, precision: str = "float32"
    ) -> None:
        self._model, self._max_count = model, max_count
        self._encode_images = signature_parts.backbone_graph(
            model.encode_image, model.config.image_size, xla, precision
        )
        self._encode_questions = tf.function(
            lambda readings: model.encode_question(readings), [signature_parts.strings("readings")], autograph=False
        )
        self._parse = tf.function(model.parse, [signature_parts.strings("questions")], autograph=False)
        self._blanks = model.blank_answer(max_count)
        self._specs = {name: tf.TensorSpec.from_tensor(tf.constant(blank)) for name, blank in self._blanks.items()}

    def all(self) -> dict[str, Signature]:
        images, question = signature_parts.strings("image_bytes"), signature_parts.strings("question")
        from_regions = Signature(
            self.from_regions, [*signature_parts.region_inputs(self._model.feature_width), question]
        )
        if not self._model.takes_photographs:
            return {"from_regions": from_regions}
        return {
            "serving_default": Signature(self.one_question, [images, question]),
            "many_questions": Signature(self.many_questions, [images, signature_parts.strings("questions", rank=2)]),
            "from_regions": from_regions,
        }

    def one_question(self, image_bytes: Tensor, question: Tensor) -> Outputs:
        return {name: values[:, 0] for name, values in self.many_questions(image_bytes, question[:, None]).items()}

    def many_questions(self, image_bytes: Tensor, questions: Tensor) -> Outputs:
        shape = tf.shape(questions)
        with tf.control_dependencies([same_length(image_bytes, questions)]):
            images = decode_batch(image_bytes, self._model.config.image_size)
        image_of = tf.repeat(tf.range(shape[0]), shape[1])

        def count(indices: Tensor, queries: Tensor) -> Outputs:
            needed, which = tf.unique(tf.gather(image_of, indices))
            patches = self._model.describe(self._encode_images(tf.gather(images["resized"], needed)))
            outputs = self._count({name: tf.gather(values, which) for name, values in patches.items()}, queries)
            return {
                **outputs,
                "boxes": outputs["boxes"] * tf.gather(images["scale"], tf.gather(needed, which))[:, None],
            }

        outputs = self._answer(tf.reshape(questions, (-1,)), tf.gather(images["error"], image_of), count)
        return {name: tf.reshape(values, [shape[0], shape[1], *values.shape[1:]]) for name, values in outputs.items()}

    def from_regions(self, features: Tensor, boxes: Tensor, region_mask: Tensor, question: Tensor) -> Outputs:
        with tf.control_dependencies([same_length(features, question)]):
            is_real, error = signature_parts.check_regions(tf.identity(features), boxes, region_mask)
        # A patch whose box lies off the image still bears on the others. The server's padding is one repeated value.
        is_real |= region_mask & tf.reduce_any(features != features[..., :1], axis=-1)

        def count_one(row: tuple[Tensor, Tensor]) -> Outputs:
            """A region's evidence compares it with all the others, so padding is taken out first."""
            index, queries = row
            own_features, own_boxes = (tf.boolean_mask(v[index], is_real[index])[None] for v in (features, boxes))
            return self._count_one(self._model.describe(own_features, own_boxes), queries)

        return self._answer(question, error, lambda *columns: self._each(count_one, columns))

    def _answer(self, questions: Tensor, input_error: Tensor, count: Callable[[Tensor, Tensor], Outputs]) -> Outputs:
        """`count` takes the indices of the rows that can be answered, and their queries."""
        parts = dict(self._parse(questions))
        readings = parts.pop("reading")

        def compute(indices: Tensor) -> Outputs:
            return count(indices, self._encode_all(tf.gather(readings, indices)))

        error = tf.where(input_error == "", parts["error"], input_error)
        return {**parts, **signature_parts.where_no_error(error, compute, self._blanks)}

    def _encode_all(self, readings: Tensor) -> Tensor:
        distinct, which = tf.unique(readings)
        return tf.gather(self._encode_questions(distinct), which)

    def _each(self, count: Callable[[Any], Outputs], rows: Any) -> Outputs:
        return tf.map_fn(count, rows, fn_output_signature=self._specs, parallel_iterations=1)

    def _count_one(self, patches: Outputs, query: Tensor) -> Outputs:
        return {name: values[0] for name, values in self._count(patches, query[None]).items()}

    def _count(self, patches: Outputs, queries: Tensor) -> Outputs:
        outputs = self._model.answer(patches, queries, self._max_count)
        return {name: values for name, values in outputs.items() if name in self._blanks}


def same_length(images: Tensor, questions: Tensor) -> tf.Operation:
    message = "Each image needs its own question, or row of questions."
    return tf.debugging.assert_equal(tf.shape(images)[0], tf.shape(questions)[0], message)
