"""A counter's stages as graphs, for callers that reuse an image's or a question's encoding."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import tensorflow as tf

from tfcount.counting.by_question.model import ProposalCounter
from tfcount.counting.by_subject import common_subjects
from tfcount.counting.by_subject.model import Counter
from tfcount.images.resize import resize
from tfcount.types import Tensor

AnyCounter: TypeAlias = Counter | ProposalCounter

_QUESTIONS_KEPT = 4096


@dataclasses.dataclass(frozen=True)
class Answer:
    """One question's answer, with boxes in 0-1. `details` is the rest of what `answers.describe` gives."""

    subject: str
    ignored: str
    count: int
    boxes: np.ndarray
    scores: np.ndarray
    capped: bool
    details: dict[str, np.ndarray]

    @property
    def is_picked(self) -> bool:
        """Whether `boxes` are the objects counted, and not weighted regions."""
        return "indices" in self.details


class Stages:
    """Each stage takes one image or one question, since a batch's size can change the rounding of its rows.

    Nothing is traced again for a new image size or question, only for a new `max_count`.
    """

    def __init__(self, model: AnyCounter) -> None:
        self.model = model
        graph = functools.partial(tf.function, autograph=False)
        self._resize = graph(
            lambda pixels: resize(pixels[None], model.config.image_size),
            input_signature=[tf.TensorSpec((None, None, 3), tf.uint8)],
        )
        rounding = {"int8": True} if model.config.get("int8") else {}
        self._encode_image = graph(functools.partial(model.encode_image, xla=True, **rounding))
        encode_question = graph(lambda texts: model.encode_question(texts), [tf.TensorSpec((1,), tf.string)])
        self._describe = graph(model.describe, reduce_retracing=True)
        self._answer = graph(model.answer, reduce_retracing=True)
        common = common_subjects.read(model.config) if isinstance(model, Counter) else {}
        self.queries = functools.lru_cache(_QUESTIONS_KEPT)(
            lambda reading: tf.constant(common[reading]) if reading in common else encode_question([reading])
        )
        self.understand = functools.lru_cache(_QUESTIONS_KEPT)(model.understand)

    def features(self, pixels: Tensor) -> Tensor:
        """Upright pixels `(height, width, 3)` to backbone features `(patches, width)`."""
        return self._encode_image(self._resize(pixels))[0]

    def describe(self, features: Tensor, boxes: Tensor | None = None) -> dict[str, Tensor]:
        """All that does not depend on the question, from one image's `features`, or from its proposals."""
        return self._describe(*(tf.convert_to_tensor(v)[None] for v in (features, boxes) if v is not None))

    def rehearse(self, questions: Sequence[str], max_count: int | None = None) -> None:
        """Answers about a blank image, so that the stages after the backbone are traced before they are needed."""
        if isinstance(self.model, Counter):
            blank = self.describe(tf.zeros(self.model.features_spec.shape[1:], tf.float16))
            for question in questions:
                self.answer(blank, question, max_count)

    def answer(self, described: dict[str, Tensor], question: str, max_count: int | None = None) -> Answer:
        """Raises `QuestionError` if the question asks for no count."""
        parts = self.understand(question)
        outputs = self._answer(described, self.queries(parts["reading"]), max_count)
        rest = {name: values.numpy()[0] for name, values in outputs.items()}
        count, boxes, scores = int(rest.pop("count")), rest.pop("boxes"), rest.pop("scores")
        shown = slice(int(np.sum(rest["indices"][:count] >= 0) if "indices" in rest else np.sum(scores > 0)))
        capped = bool(rest.pop("capped"))
        return Answer(parts["subject"], parts["ignored"], count, boxes[shown], scores[shown], capped, rest)
