"""A counter's stages as graphs, for callers that reuse an image's or a question's encoding."""

import dataclasses
import functools
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfcount.backbones import hardware
from tfcount.backbones.batches import BatchedEncoder
from tfcount.counting.closer_views import CloserViews
from tfcount.counting.model import Counter
from tfcount.graphs import graph
from tfcount.types import Regions, Tensor

_QUESTIONS_KEPT = 4096


class Certainty(NamedTuple):
    confidence: float
    low: int
    high: int


@dataclasses.dataclass(frozen=True)
class Answer:
    """One question's answer, with boxes in 0-1. `details` are those of `answers.Detailed`."""

    subject: str
    ignored: str
    count: int
    boxes: np.ndarray
    scores: np.ndarray
    capped: bool
    details: dict[str, np.ndarray]
    labels: list[str] | None = None
    certainty: Certainty | None = None

    @property
    def is_picked(self) -> bool:
        """Whether `boxes` are the objects counted, and not weighted regions."""
        return "indices" in self.details


class Stages:
    """After the backbone, each stage takes one image or one question, since a batch's size can change its rounding.

    Nothing is traced again for a new image size or question, only for a new `max_count`.

    Attributes:
        features: Turns upright pixels `(height, width, 3)` into backbone features `(patches, width)`.
    """

    _rehearsed: tuple[str, ...] = ("rare subject",)  # Together, these questions need every graph.

    def __init__(self, model: Counter[Any, Any], precision: str | None = None) -> None:
        self.model, self.precision = model, hardware.precision_for(model.config, precision)
        encode = functools.partial(model.encode_image, xla=True, precision=self.precision)
        self.features = BatchedEncoder(encode, model.config.image_size)
        encode_subjects = graph(lambda texts: model.encode_subjects(texts), [tf.TensorSpec((1,), tf.string)])
        self._describe = graph(model.describe, reduce_retracing=True)
        self._answer = graph(model.answer, reduce_retracing=True)
        common = model.known_queries()
        self.subject_queries = functools.lru_cache(_QUESTIONS_KEPT)(
            lambda reading: tf.constant(common[reading]) if reading in common else encode_subjects([reading])
        )
        self.understand = functools.lru_cache(_QUESTIONS_KEPT)(model.understand)

    @staticmethod
    def of(model: Counter[Any, Any], precision: str | None = None) -> "Stages":
        """Returns the stages that this kind of counter has."""
        return (model.stages_class or Stages)(model, precision)

    def describe(self, features: Tensor, boxes: Tensor | None = None) -> Any:
        """Computes all that does not depend on the question, from one image's `features`, or from its proposals."""
        return self._describe(*(tf.convert_to_tensor(v)[None] for v in (features, boxes) if v is not None))

    def expect(self, question: str) -> None:
        """Does all for a question that needs no photograph."""
        self.subject_queries(self.understand(question)["reading"])

    def rehearse(self, max_count: int | None = None) -> None:
        """Answers about a blank image, so that the stages after the backbone are traced before they are needed."""
        if (features := self.model.blank_features()) is not None:
            blank = self.describe(features)
            for question in self._rehearsed:
                self.answer(blank, question, max_count)

    def answer(
        self, described: Regions, question: str, max_count: int | None = None, closer: CloserViews | None = None
    ) -> Answer:
        """Raises `QuestionError` if the question asks for no count. Only some counters make use of `closer`."""
        parts = self.understand(question)
        outputs = self._answer(described, self.subject_queries(parts["reading"]), max_count)
        row = tf.nest.map_structure(lambda values: values.numpy()[0], outputs)
        count, boxes, scores, rest = int(row["count"]), row["boxes"], row["scores"], row["details"]
        shown = slice(int(np.sum(rest["indices"][:count] >= 0) if "indices" in rest else np.sum(scores > 0)))
        return Answer(parts["subject"], parts["ignored"], count, boxes[shown], scores[shown], bool(row["capped"]), rest)
