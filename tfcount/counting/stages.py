"""A counter's stages as graphs, for callers that reuse an image's or a question's encoding."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfcount.backbones import hardware
from tfcount.backbones.batches import BatchedEncoder
from tfcount.counting import readers
from tfcount.counting.counter import Counter
from tfcount.counting.tile_source import TileSource
from tfcount.drawing.shaded_regions import PolicySteps, Steps
from tfcount.errors import QuestionError
from tfcount.formats.guides import Guides
from tfcount.graphs import graph
from tfcount.types import Regions, Tensor

_QUESTIONS_KEPT = 4096


@dataclasses.dataclass(frozen=True)
class Answer:
    """Is `Detections` for one question, in NumPy and without padding."""

    subject: str
    ignored: str
    count: int
    boxes: np.ndarray
    scores: np.ndarray
    capped: bool
    details: dict[str, np.ndarray]
    labels: list[str] | None = None
    confidence: float | None = None
    low: int | None = None
    high: int | None = None
    steps: Steps | None = None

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

    def __init__(self, model: Counter[Any], precision: str | None = None) -> None:
        self.model, self.precision = model, hardware.precision_for(model.config, precision)
        encode = functools.partial(model.encode_image, xla=True, precision=self.precision)
        self.features = BatchedEncoder(encode, model.config.image_size)
        encode_subjects = graph(lambda texts: model.encode_subjects(texts), [tf.TensorSpec((1,), tf.string)])
        self._describe = graph(model.describe, reduce_retracing=True)
        self._answer = graph(lambda *arguments: model.answer(*arguments), reduce_retracing=True)
        common = model.known_queries()
        self.subject_queries = functools.lru_cache(_QUESTIONS_KEPT)(
            lambda reading: tf.constant(common[reading]) if reading in common else encode_subjects([reading])
        )
        self.understand = functools.lru_cache(_QUESTIONS_KEPT)(functools.partial(readers.understand, model.config))

    @staticmethod
    def of(model: Counter[Any], precision: str | None = None) -> "Stages":
        """Returns the stages that this kind of counter has."""
        return (model.stages_class or Stages)(model, precision)

    def describe(self, features: Tensor, boxes: Tensor | None = None) -> Any:
        """Computes all that does not depend on the question, from one image's `features`, or from its proposals."""
        return self._describe(*(tf.convert_to_tensor(v)[None] for v in (features, boxes) if v is not None))

    def prepare(self, question: str) -> None:
        """Does the part of an answer that needs no photograph."""
        self.subject_queries(self.understand(question)["reading"])

    def expect(self, questions: Sequence[str]) -> None:
        """Is told which questions come next about one photograph."""

    def rehearse(self, max_count: int | None) -> None:
        """Answers about a blank image, so that every graph after the backbone has been traced."""
        if self.model.config.needs_subject:
            blank = self.describe(self.model.blank_features())
            for question in self._rehearsed:
                self.answer(blank, question, max_count)

    def answer(
        self, described: Regions, question: str, max_count: int | None = None, tiles: TileSource | None = None
    ) -> Answer:
        """Raises `QuestionError` if the question asks for no count. Only a `TiledCounter` takes `tiles`."""
        parts = self.understand(question)
        outputs = self._answer(described, self.subject_queries(parts["reading"]), max_count)
        row = tf.nest.map_structure(lambda values: values.numpy()[0], outputs)
        count, boxes, scores, rest = int(row["count"]), row["boxes"], row["scores"], row["details"]
        shown = slice(int(np.sum(rest["indices"][:count] >= 0) if "indices" in rest else np.sum(scores > 0)))
        found, steps = (count, boxes[shown], scores[shown], bool(row["capped"]), rest), None
        if {"indices", "logits", "interactions"} <= set(rest):
            steps = PolicySteps(rest["region_boxes"], rest["indices"][shown], rest["logits"], rest["interactions"])
        return Answer(parts["subject"], parts["ignored"], *found, steps=steps)

    def guided(
        self,
        described: Any,
        question: str,
        max_count: int | None,
        tiles: TileSource,
        guides: Guides,
        source: TileSource | None = None,
    ) -> Answer:
        """Is `answer` with examples or a zone. `source` has the boxes, if `tiles` has not. `described` may be None."""
        raise QuestionError("Examples and zones are for the shipped kind of counter, and this model is of another.")
