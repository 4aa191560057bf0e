"""The trained part of a `PaperCounter` on a subject's regions."""

from typing import Any

import keras
from keras import ops

from tfcount.counting.paper import count_layers
from tfcount.counting.paper.box_supervision import box_loss
from tfcount.counting.paper.config import SubjectConfig
from tfcount.counting.top_regions import SubjectRegions
from tfcount.layers import GatedTanh, RegionScorer, geometry
from tfcount.types import HeadOutputs, Labels, Shape, Tensor

_SUMMARY_UNITS = 4


class SubjectHead(keras.layers.Layer):
    """`RegionScorer` over the output of `TopRegions`, and then the config's head, whose outputs it returns.

    The backbone's features and the question pass through narrow projections with heavy dropout. With a few thousand
    photographs, wider ones learn the training classes by heart, and the evidence is what carries over to others.
    """

    def __init__(self, config: SubjectConfig, **kwargs: Any) -> None:
        super().__init__(autocast=False, **kwargs)
        dense = keras.layers.Dense
        self.project_features = dense(config.projection_units, name="project_features")
        self.project_question = dense(config.projection_units, name="project_question")
        self.drop_features = keras.layers.Dropout(config.dropout, name="drop_features")
        self.drop_question = keras.layers.Dropout(config.dropout, name="drop_question")
        self.encode_region = GatedTanh(config.units, name="encode_region")
        self.scorer = RegionScorer(config.units, name="scorer")
        self.summarize: Any = dense(_SUMMARY_UNITS, name="summarize") if config.head == "irlc_v1" else None
        self._config, self.count = config, count_layers.make(config)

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

    def call(self, regions: SubjectRegions, *, max_count: int | None = None, training: bool = False) -> HeadOutputs:
        scores, question, features = self.score(regions, training)
        limit = count_layers.limit_for(self.count, max_count)
        return self.count(scores, question, features, regions["boxes"], region_mask=regions["region_mask"], **limit)

    def compute_loss(self, outputs: HeadOutputs, boxes: Tensor, labels: Labels) -> dict[str, Tensor]:
        """The head's own loss, and for IRLC a box loss and a penalty on regions that interact without touching.

        Without that penalty, each pick lowers every logit a little. Such a countdown suits the counts in the training
        set, and stops short in any scene that has more.
        """
        config, is_located = self._config, labels["is_located"]
        parts = {"count_loss": count_layers.count_loss(self.count, config, outputs, labels["count"])}
        loss = ops.where(is_located, 1.0, config.count_weight) * parts["count_loss"]
        if config.box_weight and "boxes" in labels:
            parts["box_loss"] = ops.where(is_located, box_loss(outputs, boxes, labels["boxes"], config.pick_weight), 0)
            loss += config.box_weight * parts["box_loss"]
        if config.apart_weight:
            effects = ops.where(geometry.overlaps(boxes, boxes)[0] == 0, ops.abs(outputs["interactions"]), 0)
            loss += config.apart_weight * ops.mean(effects, axis=(1, 2))
        return {"loss": loss, **parts}


class PairwiseIRLC(SubjectHead):
    """The head `irlc_v1`, whose interactions read how two regions look, and not the question."""

    def build(self, regions_shape: dict[str, Shape]) -> None:
        super().build(regions_shape)
        scores_shape, pairs_shape = (None, None, self.scorer.units), (None, None, None, 3 + 2 * _SUMMARY_UNITS)
        self.summarize.build(scores_shape)
        self.count.build(scores_shape, boxes_shape=(None, None, 4), pair_features_shape=pairs_shape)

    def call(self, regions: SubjectRegions, *, max_count: int | None = None, training: bool = False) -> HeadOutputs:
        scores, _, _ = self.score(regions, training)
        # Regions that do not touch still affect each other a little. Past the limit that the head was trained with,
        # that adds up, and ends the count early.
        is_raised = max_count is not None and max_count > self.count.max_count
        return self.count(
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
