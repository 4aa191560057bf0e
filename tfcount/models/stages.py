"""A counter's stages as graphs, for callers that reuse an image's or a subject's encoding."""

import functools

import tensorflow as tf

from tfcount._types import Tensor
from tfcount.images.resize import resize
from tfcount.models.counter import Counter

_SUBJECTS_KEPT = 4096


class Stages:
    """Each stage takes one image or one subject, since a batch's size can change the rounding of its rows.

    Nothing is traced again for a new image size or question, only for a new `max_count`.
    """

    def __init__(self, model: Counter) -> None:
        self._model = model
        graph = functools.partial(tf.function, autograph=False)
        self._resize = graph(
            lambda pixels: resize(pixels[None], model.config.image_size),
            input_signature=[tf.TensorSpec((None, None, 3), tf.uint8)],
        )
        self._encode_image = graph(model.encode_image, jit_compile=True)
        self._encode_subjects = graph(model.subject_encoder, input_signature=[tf.TensorSpec((1,), tf.string)])
        self.describe_patches = graph(model.region_stage.describe_patches, input_signature=[model.features_spec])
        self.select_regions = graph(model.select_regions)
        self.count = graph(self._count)
        self.queries = functools.lru_cache(_SUBJECTS_KEPT)(lambda subject: self._encode_subjects([subject]))

    def features(self, pixels: Tensor) -> Tensor:
        """Upright pixels `(height, width, 3)` to backbone features, with a batch of 1."""
        return self._encode_image(self._resize(pixels))

    def _count(self, patches: dict[str, Tensor], queries: Tensor, max_count: int | None = None) -> dict[str, Tensor]:
        return self._model.count_regions(self._model.select_regions(patches, queries, max_count), max_count)
