"""What the training loop needs to know about a kind of model."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Generic, TypeVar

import keras
import tensorflow as tf

from tfcount.configuration.schema import Config
from tfcount.records.record_folder import RecordFolder
from tfcount.saving.model_folder import ModelFolder
from tfcount.training.batching import WHOLE, BatchPart
from tfcount.types import Tensor

_Config = TypeVar("_Config", bound=Config)
_Batch = TypeVar("_Batch", bound=Mapping[str, Tensor])


@dataclasses.dataclass(frozen=True)
class Group:
    """A part of the model that is trained, with its peak learning rate."""

    layer: keras.layers.Layer
    learning_rate: float


@dataclasses.dataclass(frozen=True)
class Inputs(Generic[_Config]):
    """What a run is given. Without `dev` folders, a task sets the config's share of the training images aside.

    If `start_is_own`, the starting model is gone, and `start` is the run's own best model.
    """

    config: _Config
    train: Sequence[RecordFolder]
    dev: Sequence[RecordFolder] = ()
    start: ModelFolder[_Config] | None = None
    backbone_dir: Path | None = None
    start_is_own: bool = False


class Task(Generic[_Config, _Batch]):
    """Builds a model to train. It is made inside the strategy's scope, on every worker."""

    groups: Sequence[Group]

    def __init__(self, inputs: Inputs[_Config]) -> None:
        self.inputs, self.config = inputs, inputs.config

    @classmethod
    def check(cls, inputs: Inputs[_Config]) -> None:
        """Refuses, before any work, what cannot be trained."""

    def fill_cache(self, folder: Path) -> None:
        """Does work that a resumed run may find done. That differs between workers, so it runs outside the scope."""

    def batches(self, first_step: int, part: BatchPart = WHOLE) -> tf.data.Dataset:
        """Gives that part of each batch from that step on, all of one shape. A batch depends only on seed and step."""
        raise NotImplementedError

    def losses(self, batch: _Batch) -> dict[str, Tensor]:
        """Returns values for each example, `(B,)`. The mean of "loss" is minimised, and the means of all are logged."""
        raise NotImplementedError

    def evaluate(self) -> dict[str, float]:
        """Returns figures on the dev set. The model with the highest "score" is kept. "rmse" settles a tie."""
        raise NotImplementedError

    def save_model(self, path: Path) -> None:
        """Writes the model folder."""
        raise NotImplementedError
