"""A counter's stages as graphs, for callers that reuse an image's or a question's encoding."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfcount.counting.closer_views import CloserViews
from tfcount.counting.model import Counter
from tfcount.images.resize import narrowed_if_large, resize_one
from tfcount.types import Regions, Tensor

_QUESTIONS_KEPT = 4096
_RARE_SUBJECT = "rare subject"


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
    """Each stage takes one image or one question, since a batch's size can change the rounding of its rows.

    Nothing is traced again for a new image size or question, only for a new `max_count`.
    """

    def __init__(self, model: Counter[Any, Any], may_round: bool = True) -> None:
        self.model = model
        graph = functools.partial(tf.function, autograph=False)
        self._resize = graph(
            lambda pixels: resize_one(pixels, model.config.image_size)[None],
            input_signature=[tf.TensorSpec((None, None, 3), tf.uint8)],
        )
        self._encode_image = graph(functools.partial(model.encode_image, xla=True, may_round=may_round))
        encode_subjects = graph(lambda texts: model.encode_subjects(texts), [tf.TensorSpec((1,), tf.string)])
        self._describe = graph(model.describe, reduce_retracing=True)
        self._answer = graph(model.answer, reduce_retracing=True)
        common = model.known_queries()
        self.subject_queries = functools.lru_cache(_QUESTIONS_KEPT)(
            lambda reading: tf.constant(common[reading]) if reading in common else encode_subjects([reading])
        )
        self.understand = functools.lru_cache(_QUESTIONS_KEPT)(model.understand)

    @staticmethod
    def of(model: Counter[Any, Any], may_round: bool = True) -> "Stages":
        """Returns the stages that this kind of counter has."""
        return (model.stages_class or Stages)(model, may_round)

    def features(self, pixels: Tensor) -> Tensor:
        """Turns upright pixels `(height, width, 3)` into backbone features `(patches, width)`."""
        return self._encode_image(self._resize(narrowed_if_large(pixels, self.model.config.image_size)))[0]

    def describe(self, features: Tensor, boxes: Tensor | None = None) -> Any:
        """Computes all that does not depend on the question, from one image's `features`, or from its proposals."""
        return self._describe(*(tf.convert_to_tensor(v)[None] for v in (features, boxes) if v is not None))

    def rehearse(self, questions: Sequence[str], max_count: int | None = None, is_thorough: bool = False) -> None:
        """Answers about a blank image, so that the stages after the backbone are traced before they are needed.

        If it `is_thorough`, that includes those which only some later question may need.
        """
        if (features := self.model.blank_features()) is not None:
            blank = self.describe(features)
            for question in [*questions, *([_RARE_SUBJECT] if is_thorough else [])]:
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
