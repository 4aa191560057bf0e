"""A captioner's signatures."""

import numpy as np
import tensorflow as tf
from tfcount.export import signature_parts
from tfcount.export.sent_photograph import SentPhotograph
from tfcount.export.signature_parts import Outputs, Signature

from tfcount.captioning.caption_search import search
from tfcount.captioning.model import Captioner
from tfcount.types import CaptionRegions, Regions, Tensor


class CaptionerSignatures:
    def __init__(
        self, model: Captioner, xla: bool = False, beam: int | None = None, precision: str = "float32"
    ) -> None:
        self._model, self._beam = model, beam or model.config.beam
        self._encode = signature_parts.backbone_graph(
            model.encode_image, model.config.input_size, xla, precision, in_parts=precision != "float32"
        )
        width = model.config.max_words
        self._blanks = {
            "caption": "",
            "score": 0.0,
            "words": [""] * width,
            "num_words": 0,
            "boxes": np.zeros((width, 4), np.float32),
            "weights": np.zeros(width, np.float32),
        }
        if model.namer or model.least_score is not None:
            self._blanks["unsure"] = True

    def all(self) -> dict[str, Signature]:
        """EdgeBoxes is no TensorFlow op, so a model that needs proposals cannot start from a photograph."""
        encoder = self._model.pretrained.encoder
        inputs = signature_parts.region_inputs(encoder.map_shape[-1])
        if self._model.head.takes_code:
            inputs.append(tf.TensorSpec((None, *encoder.code_shape), tf.float32, "image_code"))
        signatures = {"from_regions": Signature(self.from_regions, inputs)}
        if self._model.config.regions == "proposals":
            return signatures
        return {"serving_default": Signature(self.from_images, [signature_parts.strings("image_bytes")]), **signatures}

    def from_images(self, image_bytes: Tensor) -> Outputs:
        images = _read_each(image_bytes, self._model.config.input_size)

        def compute(indices: Tensor) -> Outputs:
            outputs = self._search(self._model.head.regions(self._encode(tf.gather(images["resized"], indices))))
            return {**outputs, "boxes": outputs["boxes"] * tf.gather(images["scale"], indices)[:, None]}

        return signature_parts.where_no_error(images["error"], compute, self._blanks)

    def from_regions(
        self, features: Tensor, boxes: Tensor, region_mask: Tensor, image_code: Tensor | None = None
    ) -> Outputs:
        is_real, error = signature_parts.check_regions(features, boxes, region_mask)
        given = Regions(features=features, boxes=tf.clip_by_value(boxes, 0, 1), region_mask=is_real)
        if image_code is None:
            regions = self._model.head.with_own_code(given)
        else:
            regions = {**given, "image_code": image_code}
            error = tf.where(tf.reduce_all(tf.math.is_finite(image_code), 1), error, "the image code is not finite.")

        def compute(indices: Tensor) -> Outputs:
            return self._search(tf.nest.map_structure(lambda values: tf.gather(values, indices), regions))

        outputs = signature_parts.where_no_error(error, compute, self._blanks)
        has_overflowed = (error == "") & (outputs["num_words"] == 0)
        score = tf.where(has_overflowed, 0.0, outputs["score"])
        return {**outputs, "score": score, "error": tf.where(has_overflowed, "the features are too large.", error)}

    def _search(self, regions: CaptionRegions) -> Outputs:
        written = search([self._model.head], [regions], self._beam, self._model.config.length_penalty)
        return self._model.judge(written, regions)


def _read_each(contents: Tensor, side: int) -> Outputs:
    """Files `(B,)` to `resized (B, side, side, 3)`, `error (B,)`, and `scale (B, 4)`, which takes boxes to pixels."""

    def read(content: Tensor) -> Outputs:
        photograph, error = SentPhotograph.read(content)
        scale = tf.cast(tf.tile(photograph.size, [2]), tf.float32)
        return {"resized": photograph.whole(side), "error": error, "scale": scale}

    outputs = {
        "resized": tf.TensorSpec((side, side, 3), tf.uint8),
        "error": tf.TensorSpec((), tf.string),
        "scale": tf.TensorSpec((4,)),
    }
    # One at a time, so that only one photograph is in memory at its full size.
    return tf.map_fn(read, contents, fn_output_signature=outputs, parallel_iterations=1)
