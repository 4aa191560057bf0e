"""The trained part of the counter: from regions to a count."""

from typing import Any

import keras
from keras import ops

from tfcount.counting.config import DetectorCounterConfig
from tfcount.counting.top_regions import SubjectRegions
from tfcount.layers import IRLC, GatedTanh, RegionScorer, geometry
from tfcount.types import HeadOutputs, Shape, Tensor

_SUMMARY_UNITS = 4


class SubjectScorer(keras.layers.Layer):
    """`RegionScorer` over the output of `TopRegions`. A subclass counts with what `score` gives.

    The backbone's features and the question pass through narrow projections with heavy dropout. With a few thousand
    photographs, wider ones learn the training classes by heart, and the evidence is what carries over to others.
    """

    def __init__(self, config: DetectorCounterConfig, **kwargs: Any) -> None:
        super().__init__(autocast=False, **kwargs)
        dense = keras.layers.Dense
        self.project_features = dense(config.projection_units, name="project_features")
        self.project_question = dense(config.projection_units, name="project_question")
        self.drop_features = keras.layers.Dropout(config.dropout, name="drop_features")
        self.drop_question = keras.layers.Dropout(config.dropout, name="drop_question")
        self.encode_region = GatedTanh(config.units, name="encode_region")
        self.scorer = RegionScorer(config.units, name="scorer")

    def build(self, regions_shape: dict[str, Shape]) -> None:
        """Builds every layer now, since building them in a first call would take two more traces of it."""
        self.project_features.build(regions_shape["features"])
        self.project_question.build(regions_shape["question"])
        width = regions_shape["evidence"][-1] + self.project_features.units
        self.encode_region.build((None, None, width))
        self.scorer.build((None, None, width + self.encode_region.units), (None, self.project_question.units))

    def score(self, regions: SubjectRegions, training: bool) -> tuple[Tensor, Tensor, Tensor]:
        """Returns the scores, and the question and the regions' features as the scorer got them."""
        features = self.drop_features(self.project_features(regions["features"]), training=training)
        question = self.drop_question(self.project_question(regions["question"]), training=training)
        features = ops.concatenate([regions["evidence"], features], axis=-1)
        features = ops.concatenate([features, self.encode_region(features)], axis=-1)
        return self.scorer(features, question, regions["region_mask"]), question, features


class SubjectHead(SubjectScorer):
    """The scorer, and then `IRLC`, whose outputs it returns."""

    def __init__(self, config: DetectorCounterConfig, **kwargs: Any) -> None:
        super().__init__(config, **kwargs)
        self.summarize = keras.layers.Dense(_SUMMARY_UNITS, name="summarize")
        self.irlc = IRLC(config.max_count, config.samples, config.interaction_units, name="irlc")

    def build(self, regions_shape: dict[str, Shape]) -> None:
        super().build(regions_shape)
        scores_shape, pairs_shape = (None, None, self.scorer.units), (None, None, None, 3 + 2 * _SUMMARY_UNITS)
        self.summarize.build(scores_shape)
        self.irlc.build(scores_shape, boxes_shape=(None, None, 4), pair_features_shape=pairs_shape)

    def call(self, regions: SubjectRegions, *, max_count: int | None = None, training: bool = False) -> HeadOutputs:
        scores, _, _ = self.score(regions, training)
        # Regions that do not touch still affect each other a little. Past the limit that the head was trained with,
        # that adds up, and ends the count early.
        is_raised = max_count is not None and max_count > self.irlc.max_count
        return self.irlc(
            scores,
            boxes=regions["boxes"],
            region_mask=regions["region_mask"],
            pair_features=self._pair_features(regions, scores),
            max_count=max_count,
            training=training,
            interacting=geometry.overlaps(regions["boxes"], regions["boxes"])[0] > 0 if is_raised else None,
        )

    def _pair_features(self, regions: SubjectRegions, scores: Tensor) -> Tensor:
        """For each pair: how alike they look, how they differ in size and logit, and a summary of each."""
        likeness = (regions["similarities"][..., None] - 0.7) * 4
        compared = ops.stack([geometry.log_areas(regions["boxes"]) / 2, regions["evidence"][..., 0]], axis=-1)
        summaries, zeros = ops.cast(self.summarize(scores), "float32"), ops.zeros_like(likeness)
        differences = compared[:, :, None] - compared[:, None]
        return ops.concatenate([likeness, differences, summaries[:, :, None] + zeros, summaries[:, None] + zeros], -1)
