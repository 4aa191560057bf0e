"""The signatures of a counter that looks closer. It takes one photograph at a time, at its full size."""

from typing import Any

import tensorflow as tf
from tfcount.export import graph_decode
from tfcount.export.counter_signatures import CounterSignatures, same_length
from tfcount.export.signature_parts import Outputs, Signature, where_no_error

from tfcount.counting.answers import PER_BOX
from tfcount.counting.model import Counter
from tfcount.images.resize import resize_one
from tfcount.types import Tensor

_LEAST_WIDTH = 20  # What the first exports padded to, which a client may rely on


class ViewSignatures(CounterSignatures):
    def __init__(
        self,
        model: Counter[Any, Any],
        xla: bool = False,
        max_count: int | None = None,
        zoom: int = 0,
        precision: str = "float32",
    ) -> None:
        super().__init__(model, xla, max_count, precision)
        self._zoom = zoom
        described = tf.nest.map_structure(
            lambda values: tf.TensorSpec((1, None, *values.shape[2:]), values.dtype),
            model.describe(tf.expand_dims(model.blank_features(), 0)),
        )
        self._answer_one = tf.function(
            lambda reading, whole, pixels, zoom: model.answer_closely(
                reading, whole, pixels, self._encode_images, zoom, max_count
            ),
            [
                tf.TensorSpec((), tf.string),
                described,
                tf.TensorSpec((None, None, 3), tf.uint8),
                tf.TensorSpec((), tf.int32),
            ],
            autograph=False,
        )

    def all(self) -> dict[str, Signature]:
        def trimmed(signature: Signature) -> Signature:
            return signature._replace(function=lambda *inputs: self._trim(signature.function(*inputs)))

        return {name: trimmed(signature) for name, signature in super().all().items()}

    def many_questions(self, image_bytes: Tensor, questions: Tensor) -> Outputs:
        with tf.control_dependencies([same_length(image_bytes, questions)]):
            parts = {
                name: tf.reshape(v, tf.shape(questions))
                for name, v in self._parse(tf.reshape(questions, (-1,))).items()
            }

        def about_image(row: tuple[Tensor, Tensor, Tensor]) -> Outputs:
            content, readings, errors = row
            pixels, error = graph_decode.decode(content)

            def count(indices: Tensor) -> Outputs:
                whole = self._model.describe(
                    self._encode_images(resize_one(pixels, self._model.config.image_size)[None])
                )
                outputs = self._each(
                    lambda reading: self._answer_one(reading, whole, pixels, self._zoom), tf.gather(readings, indices)
                )
                return {
                    **outputs,
                    "boxes": outputs["boxes"] * tf.cast(tf.gather(tf.shape(pixels), [1, 0, 1, 0]), tf.float32),
                }

            return where_no_error(tf.where(error == "", errors, error), count, self._blanks)

        specs = {name: tf.TensorSpec((None, *spec.shape), spec.dtype) for name, spec in self._specs.items()}
        specs["error"] = tf.TensorSpec((None,), tf.string)
        rows = (image_bytes, parts.pop("reading"), parts["error"])
        return {**parts, **tf.map_fn(about_image, rows, fn_output_signature=specs, parallel_iterations=1)}

    def _encode_all(self, readings: Tensor) -> Tensor:
        """Each kind of thing in a reading is encoded when it is counted."""
        return readings

    def _count_one(self, patches: Outputs, query: Tensor) -> Outputs:
        side = self._model.config.image_size
        return self._answer_one(query, patches, tf.zeros((side, side, 3), tf.uint8), 1)

    def _trim(self, outputs: Outputs) -> Outputs:
        """Room for thousands of boxes would make every response large."""
        width, rank = tf.maximum(tf.reduce_max(outputs["count"]), _LEAST_WIDTH), outputs["count"].shape.rank
        return {**outputs, **{name: outputs[name][(*[slice(None)] * rank, slice(width))] for name in PER_BOX}}
