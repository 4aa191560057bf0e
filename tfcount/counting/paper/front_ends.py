"""The frozen part of a `PaperCounter`, which makes the regions and the queries for its head."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import keras
import tensorflow as tf

from tfcount.backbones.detector import Detector
from tfcount.counting import top_regions
from tfcount.counting.paper import proposals
from tfcount.counting.paper.config import QuestionConfig, SubjectConfig
from tfcount.counting.paper.question_head import QuestionHead
from tfcount.counting.paper.subject_head import PairwiseIRLC, SubjectHead
from tfcount.text import question_words
from tfcount.text.vocabulary import Vocabulary
from tfcount.types import Regions, Tensor

_MOST_FILE_REGIONS = 100
_REGIONS_PER_OBJECT = 1.6


class QuestionFrontEnd(keras.layers.Layer):
    """The paper's: the same object proposals for every question, and the whole question's word ids for an LSTM.

    Args:
        features: What the training records' manifest says of their regions: their source and their width.
    """

    def __init__(
        self, config: QuestionConfig, backbone: Detector | None, vocabulary: Sequence[str], features: Mapping[str, Any]
    ) -> None:
        super().__init__(name="front_end")
        self._config, self.vocabulary, self.feature_width = config, Vocabulary(vocabulary), features["width"]
        self._most_regions = int(features.get("num_regions", _MOST_FILE_REGIONS))
        self.encode_question: Any = question_words.WordIds(self.vocabulary, config.max_words)
        self.proposals: Any = backbone and proposals.TopProposals(backbone, config)
        self.built = True

    def make_head(self) -> QuestionHead:
        return QuestionHead(self._config, len(self.vocabulary), name="head")

    def region_specs(self) -> dict[str, Any]:
        words = tf.TensorSpec((None, self._config.max_words), tf.int32)
        return {"features": tf.TensorSpec((None, None, self.feature_width)), "words": words}

    def describe(self, features: Tensor, boxes: Tensor | None = None) -> Regions:
        """Chooses the proposals among the backbone's patches. With `boxes`, they are proposals already."""
        if boxes is None and not self._config.is_blind:
            features, boxes = self.proposals(features)
        boxes = tf.zeros((tf.shape(features)[0], 1, 4)) if boxes is None else tf.clip_by_value(boxes, 0, 1)
        mask = tf.ones(tf.shape(boxes)[:2], tf.bool)
        return {"features": tf.cast(features, tf.float32), "boxes": boxes, "region_mask": mask}

    def select(self, image: Regions, queries: Tensor, max_count: int | None = None) -> dict[str, Tensor]:
        return {**image, "words": queries}

    def num_regions(self, max_count: int | None = None) -> int:
        return self._most_regions

    def highest_count(self, picks: bool) -> float:
        return max(self._most_regions, self._config.max_count) if picks else math.inf

    def stored_weights(self) -> dict[str, keras.Variable]:
        return {}


class SubjectFrontEnd(keras.layers.Layer):
    """The patches that OWL-ViT finds for a question's subject, and that subject's text embedding."""

    def __init__(self, config: SubjectConfig, backbone: Detector) -> None:
        super().__init__(name="front_end")
        self._config, self.backbone, self.feature_width = config, backbone, backbone.feature_width
        self.region_stage = top_regions.TopRegions(len(config.rival_classes), backbone.query_width)
        self.built = True

    def make_head(self) -> SubjectHead:
        head = (PairwiseIRLC if self._config.head == "irlc_v1" else SubjectHead)(self._config, name="head")
        head.build({name: tuple(spec.shape) for name, spec in self.region_specs().items()})
        return head

    def region_specs(self) -> dict[str, Any]:
        evidence = top_regions.evidence_width(len(self._config.prompts))
        widths = {"features": self.feature_width, "evidence": evidence, "similarities": None}
        specs = {name: tf.TensorSpec((None, None, width)) for name, width in widths.items()}
        return {**specs, "question": tf.TensorSpec((None, self.backbone.query_width))}

    def encode_question(self, readings: Tensor) -> Tensor:
        return self.backbone.text_encoder()(readings)

    def describe(self, features: Tensor, boxes: Tensor | None = None) -> top_regions.ComparedPatches:
        return self.region_stage.describe(self.backbone.describe(features, boxes))

    def select(self, image: Any, queries: Tensor, max_count: int | None = None) -> top_regions.SubjectRegions:
        return self.region_stage(image, queries, num_regions=top_regions.at_most(self.num_regions(max_count), image))

    def num_regions(self, max_count: int | None = None) -> int:
        """A high limit brings more regions than the config asks for, so that they do not run out first."""
        wanted = math.ceil(_REGIONS_PER_OBJECT * (max_count or self._config.max_count))
        return min(max(self._config.num_regions, wanted), self.backbone.num_patches)

    def highest_count(self, picks: bool) -> float:
        return self.backbone.num_patches

    def stored_weights(self) -> dict[str, keras.Variable]:
        return {"region_stage/rivals": self.region_stage.negatives}
