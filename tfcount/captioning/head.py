"""Everything of a captioner that comes after its backbone."""

from typing import Any

import keras
import numpy as np
from keras import ops

from tfcount.captioning.config import CaptionerConfig
from tfcount.captioning.image_encoder import ImageEncoder
from tfcount.captioning.region_stages import region_stage
from tfcount.captioning.sentence_rules import SentenceRules
from tfcount.captioning.word_boxes import WordBoxes
from tfcount.layers.areas_of_attention import AreasOfAttention, Context
from tfcount.layers.masking import zero_padding
from tfcount.text.vocabulary import Vocabulary
from tfcount.types import CaptionRegions, Encoding, Regions, Shape, Tensor


class CaptionHead(keras.layers.Layer):
    """A region stage, the normalisation of what it gives, and the decoder.

    `regions` turns the backbone's outputs into regions. Calling the head with those and with `token_ids` scores
    captions, and `start` begins to write new ones.
    """

    def __init__(self, config: CaptionerConfig, encoder: ImageEncoder, vocabulary: Vocabulary, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.vocabulary, self.max_words = vocabulary, config.max_words
        self.takes_code, self.carries_code = config.image_code == "backbone", config.image_code == "first_region"
        self.rules = SentenceRules(vocabulary) if config.sentence_rules else None
        self.region_stage = region_stage(config, encoder, name="region_stage")
        self.region_norm, self.code_norm = (_normalization(config, name) for name in ("region_norm", "code_norm"))
        self.dropout = keras.layers.Dropout(config.feature_dropout, name="dropout")
        self.projection = _projection(config, name="projection")
        self.decoder = AreasOfAttention(
            len(vocabulary),
            config.units,
            config.word_region,
            config.region_state,
            config.feedback,
            config.dropout,
            name="decoder",
        )
        features_shape = (None, None, encoder.map_shape[-1])
        code_shape = (None, *encoder.code_shape) if self.takes_code else features_shape[1:]
        self.region_norm.build(features_shape)
        self.code_norm.build(code_shape)
        self.projection.build(features_shape)
        self.decoder.build((None, None), self.projection.compute_output_shape(features_shape), code_shape)
        self.context = self.word_boxes = None
        if config.region_context:
            width = self.projection.compute_output_shape(features_shape)[-1]
            self.context = keras.layers.Dense(width, kernel_initializer="zeros", name="context")
            self.context.build(code_shape)
        if config.box_units:
            self.word_boxes = WordBoxes(config.box_units, vocabulary, name="word_boxes")
            self.word_boxes.build(features_shape, (None, config.units))
        self.built = True

    def regions(self, encoding: Encoding) -> CaptionRegions:
        regions: Regions = self.region_stage(ops.cast(encoding["feature_map"], "float32"), encoding.get("proposals"))
        if self.takes_code:
            return {**regions, "image_code": ops.cast(encoding["image_code"], "float32")}
        return self.with_own_code(_with_whole_image(regions, encoding["image_code"]) if self.carries_code else regions)

    def with_own_code(self, regions: Regions) -> CaptionRegions:
        """Takes the image code from the regions themselves, so that an export's `from_regions` needs nothing else."""
        features, mask = ops.cast(regions["features"], "float32"), regions["region_mask"]
        if self.carries_code:
            return {**regions, "image_code": features[:, 0]}
        number = ops.maximum(ops.sum(ops.cast(mask, "float32"), axis=1, keepdims=True), 1.0)
        return {**regions, "image_code": ops.sum(zero_padding(features, mask), axis=1) / number}

    def call(self, regions: CaptionRegions, token_ids: Tensor, training: bool | None = None) -> dict[str, Tensor]:
        return self.decoder(token_ids, *self._decoder_inputs(regions, training), training=training)

    def start(
        self, regions: CaptionRegions, captions: int | Tensor, training: bool = False, steps: int | None = None
    ) -> tuple[Context, Tensor]:
        return self.decoder.start(*self._decoder_inputs(regions, training), captions, training, steps)

    def boxes_of(self, regions: CaptionRegions, token_ids: Tensor, attention: Tensor, training: bool = False) -> Tensor:
        """Returns the `word_boxes` of `token_ids (B, T)`, whose attention is `(B, T, N)`. They are not clipped."""
        assert self.word_boxes is not None
        features = self.dropout(self.region_norm(regions["features"]), training=training)
        words = ops.take(self.decoder.embeddings, token_ids, axis=0) * self.decoder.units**0.5
        return self.word_boxes(features, ops.stop_gradient(words), regions["boxes"], attention, self.attended(regions))

    def adapt(self, regions: CaptionRegions) -> None:
        """Sets the "standard" normalisation from some training images."""
        self.region_norm.adapt(np.asarray(regions["features"])[np.asarray(self.attended(regions))])
        self.code_norm.adapt(np.asarray(regions["image_code"]))

    def attended(self, regions: Regions) -> Tensor:
        mask = regions["region_mask"]
        return mask & (ops.arange(ops.shape(mask)[1]) > 0) if self.carries_code else mask

    def _decoder_inputs(self, regions: CaptionRegions, training: bool | None) -> tuple[Tensor, Tensor, Tensor]:
        features = self.dropout(self.region_norm(regions["features"]), training=training)
        features = self.projection(features, training=training)
        code = self.dropout(self.code_norm(regions["image_code"]), training=training)
        if self.context:
            features += self.context(code)[:, None]
        return features, code, self.attended(regions)


def _with_whole_image(regions: Regions, code: Tensor) -> Regions:
    """Puts the image code first, as a region that covers the image. It is cut or padded to the regions' width."""
    width, features = regions["features"].shape[-1], regions["features"]
    code = ops.pad(
        ops.cast(code, features.dtype)[:, None, :width], [(0, 0), (0, 0), (0, max(width - code.shape[-1], 0))]
    )
    box = ops.zeros_like(regions["boxes"][:, :1]) + np.array([0, 0, 1, 1], np.float32)
    return {
        "features": ops.concatenate([code, features], axis=1),
        "boxes": ops.concatenate([box, regions["boxes"]], axis=1),
        "region_mask": ops.concatenate([ops.ones_like(regions["region_mask"][:, :1]), regions["region_mask"]], axis=1),
    }


class _Standardization(keras.layers.Layer):
    """Gives each feature a mean of 0 and a variance of 1. Much of a SigLIP feature is the same in every image."""

    def build(self, inputs_shape: Shape) -> None:
        self.mean = self.add_weight(inputs_shape[-1:], "zeros", trainable=False, name="mean")
        self.scale = self.add_weight(inputs_shape[-1:], "ones", trainable=False, name="scale")

    def adapt(self, rows: np.ndarray) -> None:
        deviations = rows.std(axis=0)
        self.mean.assign(rows.mean(axis=0))
        self.scale.assign(1 / np.maximum(deviations, 0.1 * deviations.mean() or 1.0))

    def call(self, inputs: Tensor) -> Tensor:
        return (inputs - self.mean) * self.scale


def _normalization(config: CaptionerConfig, name: str) -> keras.layers.Layer:
    if config.normalization == "standard":
        return _Standardization(name=name)
    if config.normalization == "l2":
        return keras.layers.UnitNormalization(name=name)
    return keras.layers.LayerNormalization(epsilon=1e-6, name=name)


def _projection(config: CaptionerConfig, name: str) -> keras.layers.Layer:
    """The paper uses the backbone's features as they are. A small MLP suits a backbone that stays frozen."""
    if not config.region_units:
        return keras.layers.Identity(name=name)
    layers = [
        keras.layers.Dense(2 * config.region_units, "gelu", name="expand"),
        keras.layers.Dropout(config.dropout),
        keras.layers.Dense(config.region_units, name="contract"),
        keras.layers.LayerNormalization(epsilon=1e-6, name="norm"),
    ]
    return keras.Sequential(layers, name=name)
