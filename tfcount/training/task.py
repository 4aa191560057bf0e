"""What the training loop needs to know about a kind of model."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import keras
import tensorflow as tf

from tfcount.training.batching import Shard
from tfcount.types import Tensor


@dataclasses.dataclass(frozen=True)
class Group:
    """A part of the model that is trained, with its peak learning rate."""

    layer: keras.layers.Layer
    learning_rate: float


class Task(Protocol):
    @property
    def groups(self) -> Sequence[Group]: ...

    def batches(self, first_step: int, shard: Shard) -> tf.data.Dataset:
        """That part of each batch from that step on, all of one shape. A batch depends only on the seed and step."""

    def losses(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        """Values for each example, `(B,)`. The mean of "loss" is minimised, and the means of all are logged."""

    def evaluate(self) -> dict[str, float]:
        """Figures on the dev set. The model with the highest "score" is kept."""

    def save_model(self, path: Path) -> None:
        """Writes the model folder."""
