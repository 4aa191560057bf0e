"""A matcher's lessons. Each has exemplars of one class, their scale, and a copy of the head that was tuned to them."""

from collections.abc import Sequence
from typing import Annotated, Any, TypedDict

import keras
import msgspec
import numpy as np
import tensorflow as tf

from tfcount.counting.tiled import lesson_index
from tfcount.counting.tiled.matching import exemplars
from tfcount.counting.tiled.matching.exemplars import Exemplars
from tfcount.counting.tiled.matching.head import CentresHead
from tfcount.types import Tensor

EXEMPLARS = 6


class MatchLesson(TypedDict):
    question: str
    subject: str
    side: Annotated[float, msgspec.Meta(gt=0)]  # An object's, as a share of the photograph's mean side
    spread: float  # The share of a count that its range has on each side, at least
    most: int  # The highest count that it has seen
    least_likeness: float


class MatchLessons(keras.layers.Layer):
    """Each weight has a row for each lesson. `head` holds the head's tuned weights, end to end."""

    def __init__(self, lessons: Sequence[MatchLesson], head: CentresHead, scene_width: int) -> None:
        super().__init__(name="match_lessons")
        self._lessons, self.keys = msgspec.json.encode(lessons), lesson_index.keys_of(lessons)
        shapes = {name: (EXEMPLARS, *spec.shape[2:]) for name, spec in exemplars.specs(head.width).items()}
        shapes |= {"head": (len(flattened(head)),), "scenes": (scene_width,)}
        for name, shape in shapes.items():
            self.add_weight((len(lessons), *shape), "zeros", trainable=False, name=name)
        self.built = True

    def column(self, name: str) -> Tensor:
        """Returns one of the stored values of every lesson."""
        return tf.constant([lesson[name] for lesson in msgspec.json.decode(self._lessons)], tf.float32)

    def _weight(self, name: str) -> Tensor:
        return next(own.value for own in self.weights if own.name == name)

    def choose(self, kind: Tensor, whole: Any) -> lesson_index.Choice:
        return lesson_index.choose(kind, whole, self.keys, self._weight("scenes"), self.column("least_likeness"))

    def exemplars(self, row: Tensor) -> Exemplars:
        pooled: Any = {name: self._weight(name)[row][None] for name in Exemplars.__annotations__}
        return pooled

    def tuned(self, head: CentresHead, row: Tensor) -> keras.StatelessScope:
        """Within this scope, `head` has the lesson's weights."""
        weights = head.tuned_weights
        parts = tf.split(self._weight("head")[row], [int(np.prod(own.shape)) for own in weights])
        return keras.StatelessScope(
            [(own, tf.reshape(part, own.shape)) for own, part in zip(weights, parts, strict=True)]
        )


def flattened(head: CentresHead) -> np.ndarray:
    return np.concatenate([own.numpy().ravel() for own in head.tuned_weights])
