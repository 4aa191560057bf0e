"""The kind of counter that `counter_v1` is, and what it shares with one that has another head."""

import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import keras
import tensorflow as tf

from tfcount.counting.answers import Detailed
from tfcount.counting.by_subject.config import SubjectCounterConfig
from tfcount.counting.by_subject.head import SubjectHead, SubjectScorer
from tfcount.counting.config import DetectorCounterConfig
from tfcount.counting.detector_model import DetectorCounter
from tfcount.counting.top_regions import Patches, SubjectRegions, evidence_width
from tfcount.io.weights import named_weights
from tfcount.layers import geometry
from tfcount.losses import IRLCLoss
from tfcount.text import subject
from tfcount.types import HeadOutputs, ParsedQuestions, Shape, Tensor

_REGIONS_PER_OBJECT = 1.6

_Config = TypeVar("_Config", bound=DetectorCounterConfig)


class SubjectRegionCounter(DetectorCounter[_Config]):
    """Gives its `head` the regions that OWL-ViT finds for a question's subject."""

    head: SubjectScorer

    def region_shapes(self) -> dict[str, Shape]:
        return {
            "features": (None, None, self.feature_width),
            "evidence": (None, None, evidence_width(len(self.config.prompts))),
            "question": (None, self.region_stage.rivals.shape[1]),
        }

    def parse(self, questions: Tensor) -> ParsedQuestions:
        return subject.parse(questions)

    def understand(self, question: str) -> Mapping[str, str]:
        found, ignored = subject.understand(question)
        return {"subject": found, "ignored": ignored, "reading": found}

    def encode_question(self, readings: Tensor) -> Tensor:
        return self.encode_subjects(readings)

    def regions_wanted(self, max_count: int | None = None) -> int:
        """A high limit brings more regions than the config asks for, so that they do not run out first."""
        return max(self.config.num_regions, math.ceil(_REGIONS_PER_OBJECT * (max_count or self.config.max_count)))

    def select_regions(self, patches: Patches, queries: Tensor, max_count: int | None = None) -> SubjectRegions:
        wanted = self.regions_wanted(max_count)
        available = patches["features"].shape[1] or tf.shape(patches["features"])[1]
        number = min(wanted, available) if isinstance(available, int) else tf.minimum(wanted, available)
        return self.region_stage(patches, queries, num_regions=number)

    def offered_regions(self, image: Patches, queries: Callable[[], Tensor] | None) -> Mapping[str, Tensor]:
        return self.select_regions(image, queries()) if queries else image

    def run_head(
        self, image: Patches, queries: Tensor, max_count: int | None = None, training: bool = False
    ) -> tuple[HeadOutputs, Tensor]:
        regions = self.select_regions(image, queries, max_count)
        return self.head(regions, max_count=self.limit(max_count), training=training), regions["boxes"]

    def limit(self, max_count: int | None = None) -> int:
        return min(max_count, self.num_patches) if max_count else self.config.max_count

    def stored_weights(self) -> dict[str, keras.Variable]:
        return {"region_stage/rivals": self.region_stage.rivals, **named_weights(self.head)}


@keras.saving.register_keras_serializable(package="tfcount")
class SubjectCounter(SubjectRegionCounter[SubjectCounterConfig]):
    """Counts, with IRLC, among the regions that OWL-ViT finds for a question's subject."""

    def __init__(
        self, config: SubjectCounterConfig, backbone_dir: Path | None = None, with_backbone: bool = True, **kwargs: Any
    ) -> None:
        super().__init__(config, backbone_dir, with_backbone, **kwargs)
        self.head = SubjectHead(config, name="head")
        self.head.build(self.region_shapes())
        self.built = True

    def to_answer(self, outputs: HeadOutputs, boxes: Tensor, max_count: int | None = None) -> Detailed:
        answer = super().to_answer(outputs, boxes, max_count)
        return {**answer, "capped": answer["capped"] | (answer["count"] == self.num_patches)}

    def answer_width(self, max_count: int | None = None) -> int:
        return self.limit(max_count)

    def count_loss(self, outputs: HeadOutputs, boxes: Tensor, counts: Tensor) -> Tensor:
        return self.config.count_weight * self.self_critical_loss(outputs, counts) + self.apart_loss(outputs, boxes)

    def self_critical_loss(self, outputs: HeadOutputs, counts: Tensor) -> Tensor:
        loss = IRLCLoss(self.config.entropy_weight, self.config.interaction_weight, reduction=None)
        return loss(tf.minimum(counts, self.config.max_count), outputs["rollouts"])

    def apart_loss(self, outputs: HeadOutputs, boxes: Tensor) -> Tensor:
        """Penalises regions that do not touch for affecting each other.

        Left free, the head lowers every logit a little at each pick. That countdown suits the counts in the training
        set, and stops it short in any scene that has more.
        """
        effects = tf.where(geometry.overlaps(boxes, boxes)[0] == 0, tf.abs(outputs["interactions"]), 0)
        return self.config.apart_weight * tf.reduce_mean(effects, axis=(1, 2))
