"""Everything of a captioner that comes after its backbone."""

from typing import Any

import keras
from keras import ops

from tfcount.captioning.config import CaptionerConfig
from tfcount.captioning.image_encoder import ImageEncoder
from tfcount.captioning.region_stages import region_stage
from tfcount.layers.areas_of_attention import AreasOfAttention, Context
from tfcount.layers.masking import zero_padding
from tfcount.text.vocabulary import Vocabulary
from tfcount.types import CaptionRegions, Encoding, Regions, Tensor


class CaptionHead(keras.layers.Layer):
    """A region stage, the normalisation of what it gives, and the decoder.

    `regions` turns the backbone's outputs into regions. Calling the head with those and with `token_ids` scores
    captions, and `start` begins to write new ones.
    """

    def __init__(self, config: CaptionerConfig, encoder: ImageEncoder, vocabulary: Vocabulary, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.vocabulary, self.max_words = vocabulary, config.max_words
        self.takes_code = config.image_code == "backbone"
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
        self.built = True

    def regions(self, encoding: Encoding) -> CaptionRegions:
        regions: Regions = self.region_stage(ops.cast(encoding["feature_map"], "float32"), encoding.get("proposals"))
        if not self.takes_code:
            return self.with_mean_code(regions)
        return {**regions, "image_code": ops.cast(encoding["image_code"], "float32")}

    @staticmethod
    def with_mean_code(regions: Regions) -> CaptionRegions:
        features, mask = ops.cast(regions["features"], "float32"), regions["region_mask"]
        number = ops.maximum(ops.sum(ops.cast(mask, "float32"), axis=1, keepdims=True), 1.0)
        return {**regions, "image_code": ops.sum(zero_padding(features, mask), axis=1) / number}

    def call(self, regions: CaptionRegions, token_ids: Tensor, training: bool | None = None) -> dict[str, Tensor]:
        return self.decoder(token_ids, *self._decoder_inputs(regions, training), training=training)

    def start(
        self, regions: CaptionRegions, captions: int | Tensor, training: bool = False, steps: int | None = None
    ) -> tuple[Context, Tensor]:
        return self.decoder.start(*self._decoder_inputs(regions, training), captions, training, steps)

    def _decoder_inputs(self, regions: CaptionRegions, training: bool | None) -> tuple[Tensor, Tensor, Tensor]:
        features = self.dropout(self.region_norm(regions["features"]), training=training)
        features = self.projection(features, training=training)
        code = self.dropout(self.code_norm(regions["image_code"]), training=training)
        return features, code, regions["region_mask"]


def _normalization(config: CaptionerConfig, name: str) -> keras.layers.Layer:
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
