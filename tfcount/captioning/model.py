"""The whole captioner, from pixels to a caption with a box for each word."""

from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from tfcount.backbones.encoder import ImageEncoder
from tfcount.captioning.caption_search import search
from tfcount.captioning.head import CaptionHead
from tfcount.configuration import Config
from tfcount.images.resize import check_pixels, resize
from tfcount.io.weights import named_weights
from tfcount.text.vocabulary import Vocabulary
from tfcount.types import Tensor

# The config keys that building and running a model reads. The others concern only training.
MODEL_KEYS = (
    *("backbone", "backbone_revision", "pretrained", "image_size", "colour_weight"),
    *("regions", "num_regions", "pool_grid", "edge_model"),
    *("image_code", "normalization", "region_units", "feature_dropout"),
    *("units", "word_region", "region_state", "feedback", "dropout"),
    *("max_words", "beam", "length_penalty"),
)


class Captioner(keras.Model):
    """A backbone's regions, described by Areas of Attention. It is made of stock TensorFlow ops only.

    Call it, or `predict`, with upright uint8 RGB pixels `(B, height, width, 3)`. A model that attends to object
    proposals is also called with `proposals (B, N, 4)` in 0-1. It returns the dict that `search` describes.

    Attributes:
        has_tuned_backbone: Whether training has changed the backbone, whose weights are then the model's own.
    """

    def __init__(
        self,
        config: Config,
        vocabulary: Vocabulary,
        has_tuned_backbone: bool = False,
        backbone_dir: Path | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(autocast=False, **kwargs)
        self.config, self.vocabulary, self.has_tuned_backbone = config, vocabulary, has_tuned_backbone
        self.encoder = ImageEncoder(config, backbone_dir, name="backbone")
        self.head = CaptionHead(config, self.encoder, vocabulary, name="head")
        self.jit_compile = False  # XLA has no string ops.
        self.built = True

    def call(self, pixels: Tensor, proposals: Tensor | None = None) -> dict[str, Tensor]:
        check_pixels(pixels)
        encoding = {**self.encode_image(resize(pixels, self.config.image_size)), "proposals": proposals}
        return search([self.head], [self.head.regions(encoding)], self.config.beam, self.config.length_penalty)

    def encode_image(self, resized: Tensor) -> dict[str, Tensor]:
        """Resized pixels to backbone features. They are rounded to float16 as in records, so both give one answer."""
        return {name: tf.cast(value, tf.float16) for name, value in self.encoder(resized).items()}

    def stored_weights(self) -> dict[str, keras.Variable]:
        """Every weight that does not come from the backbone's files, by its name in a model folder."""
        return {**named_weights(self.head), **(named_weights(self.encoder) if self.has_tuned_backbone else {})}
