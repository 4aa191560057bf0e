"""The whole captioner, from pixels to a caption with a box for each word."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypedDict

import keras
import tensorflow as tf

from tfcount.backbones.checkpoint import Untracked
from tfcount.captioning.caption_search import search
from tfcount.captioning.config import CaptionerConfig
from tfcount.captioning.head import CaptionHead
from tfcount.captioning.image_encoder import ImageEncoder
from tfcount.captioning.namer import Namer, Nouns, score_per_word
from tfcount.images.resize import check_pixels, resize
from tfcount.io.weights import named_weights
from tfcount.saving.stored_model import StoredModel
from tfcount.text.vocabulary import Vocabulary
from tfcount.types import CaptionOutputs, CaptionRegions, Encoding, Tensor


@keras.saving.register_keras_serializable(package="tfcount")
class Captioner(StoredModel[CaptionerConfig]):
    """A Keras model that describes a backbone's regions with Areas of Attention, in stock TensorFlow ops only.

    Call it, or `predict`, with upright uint8 RGB pixels `(B, height, width, 3)`. A model that attends to object
    proposals is also called with `proposals (B, N, 4)` in 0-1.

    It returns a dict, in which T is the longest caption, and padding is "" or 0:
        caption, score, num_words: `(B,)`. The score is the caption's log-probability.
        words: string `(B, T)`.
        boxes, weights: `(B, T, 4)` in 0-1 and `(B, T)`, what each word names, and its likeliest region's probability.
        attention, region_boxes: `(B, T, N)` and `(B, N, 4)`, each word's probability for every region.
        unsure: bool `(B,)`, whether the caption should not be used unread. A model from before format 8 lacks it.
        is_named: bool `(B,)`, from a model with a namer: whether the caption is the namer's.

    Attributes:
        tuned_backbone: Whether training has changed the backbone, whose weights are then stored with the model.
        least_score: Without a namer, a caption is unsure if its log-probability per word is lower. Training fits it.
        namer: The shipped model's, which has nouns that the decoder lacks. Otherwise None.
    """

    class Arguments(TypedDict, total=False):
        vocabulary: list[str]
        tuned_backbone: bool
        least_score: float | None
        nouns: Nouns | None

    def __init__(
        self,
        config: CaptionerConfig,
        vocabulary: Sequence[str],
        tuned_backbone: bool = False,
        backbone_dir: Path | None = None,
        least_score: float | None = None,
        nouns: Nouns | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(config, **kwargs)
        self.vocabulary, self.tuned_backbone = Vocabulary(vocabulary), tuned_backbone
        self.pretrained = Untracked(encoder=ImageEncoder(config, backbone_dir, name="backbone"))
        self.head = CaptionHead(config, self.pretrained.encoder, self.vocabulary, name="head")
        self.least_score = least_score
        self.namer = Namer(nouns, self.pretrained.encoder.code_shape[0], name="namer") if nouns else None
        self.built = True

    def call(self, pixels: Tensor, proposals: Tensor | None = None) -> CaptionOutputs:
        check_pixels(pixels)
        regions = self.head.regions(
            {**self.encode_image(resize(pixels, self.config.input_size)), "proposals": proposals}
        )
        return self.judge(search([self.head], [regions], self.config.beam, self.config.length_penalty), regions)

    def judge(self, written: CaptionOutputs, regions: CaptionRegions) -> CaptionOutputs:
        """Adds `unsure`. A model with nouns may also replace a caption with the name of what it sees."""
        if self.namer:
            keys = self.pretrained.encoder.network.to_embedding(regions["features"])
            return self.namer(written, regions["image_code"], keys, self.head.attended(regions))
        return (
            written if self.least_score is None else {**written, "unsure": score_per_word(written) < self.least_score}
        )

    def encode_image(self, resized: Tensor, xla: bool = False, precision: str = "float32") -> Encoding:
        """Turns resized pixels into features. They are float16, as in records, so that both give one answer."""
        return tf.nest.map_structure(
            lambda values: tf.cast(values, tf.float16), self.pretrained.encoder(resized, xla=xla, precision=precision)
        )

    def input_specs(self) -> list[Any]:
        pixels = tf.TensorSpec((None, None, None, 3), tf.uint8, "pixels")
        proposals = tf.TensorSpec((None, None, 4), tf.float32, "proposals")
        return [pixels, proposals] if self.config.regions == "proposals" else [pixels]

    def arguments(self) -> Arguments:
        return {
            "vocabulary": list(self.vocabulary.words),
            "tuned_backbone": self.tuned_backbone,
            "least_score": self.least_score,
            "nouns": self.namer.nouns if self.namer else None,
        }

    def stored_weights(self) -> dict[str, keras.Variable]:
        return {
            **named_weights(self.head),
            **(named_weights(self.namer) if self.namer else {}),
            **self._tuned_weights(),
        }

    def save_own_variables(self, store: Any) -> None:
        """Stores a tuned backbone weight by weight. Left to Keras, DINOv2 would recompute its positions on loading."""
        for name, weight in self._tuned_weights().items():
            store[name.replace("/", ".")] = weight

    def load_own_variables(self, store: Any) -> None:
        for name, weight in self._tuned_weights().items():
            weight.assign(store[name.replace("/", ".")])

    def _tuned_weights(self) -> dict[str, keras.Variable]:
        return named_weights(self.pretrained.encoder) if self.tuned_backbone else {}
