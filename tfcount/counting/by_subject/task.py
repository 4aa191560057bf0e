"""Trains a `SubjectCounter`: which examples a step sees, what they cost, and how a model is judged."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
import tensorflow as tf

from tfcount.counting import question_records
from tfcount.counting.by_subject.box_supervision import box_loss
from tfcount.counting.by_subject.config import SubjectCounterConfig
from tfcount.counting.by_subject.example_cache import ExampleCache
from tfcount.counting.by_subject.model import SubjectCounter, SubjectRegionCounter
from tfcount.counting.by_subject.selected_regions import Label, SubjectBatch, cache_regions
from tfcount.counting.config import DetectorCounterConfig
from tfcount.errors import TfcountError
from tfcount.measures import count_errors
from tfcount.records.record_folder import RecordFolder
from tfcount.saving import model_folder
from tfcount.training import batching, hold_out
from tfcount.training.batching import WHOLE, BatchPart
from tfcount.training.task import Group, Inputs, Task
from tfcount.types import Tensor

_Config = TypeVar("_Config", bound=DetectorCounterConfig)
_Model = TypeVar("_Model", bound=SubjectRegionCounter[Any])


@dataclasses.dataclass(frozen=True)
class Split:
    """Some of a cache's examples."""

    cache: ExampleCache
    indices: np.ndarray

    def column(self, name: str) -> np.ndarray:
        return self.cache.column(name)[self.indices]


class SubjectRegionTask(Task[_Config, SubjectBatch], Generic[_Config, _Model]):
    """All of a head's training on a subject's regions, but for its losses."""

    model_class: type[_Model]

    def __init__(self, inputs: Inputs[_Config]) -> None:
        super().__init__(inputs)
        self.model = self.model_class(self.config, inputs.backbone_dir, with_backbone=False)
        if inputs.start:
            inputs.start.restore(self.model)
        else:
            self.model.set_up_region_stage()
        self.groups = [Group(self.model.head, self.config.learning_rate)]
        self._predict = tf.function(lambda batch: self.model.head(batch)["count"], jit_compile=self.config.xla)

    @classmethod
    def check(cls, inputs: Inputs[_Config]) -> None:
        for records in (*inputs.train, *inputs.dev):
            cls.model_class.region_maker(inputs.config).check(records, {})

    def fill_cache(self, folder: Path) -> None:
        self.train = self._cached(self.inputs.train, folder, "--train")
        self._subjects = question_records.subjects(self.inputs.train)
        if self.inputs.dev:
            self.dev = self._cached(self.inputs.dev, folder, "--dev")
        else:
            cache = self.train.cache
            halves = hold_out.split(range(len(cache)), cache.column("draw").tolist(), self.config.dev_share)
            self.train, self.dev = (Split(cache, np.array(indices)) for indices in halves)

    def _cached(self, records: Sequence[RecordFolder], folder: Path, flag: str) -> Split:
        if not len(examples := cache_regions(self.model, records, folder)):
            raise TfcountError(f"{flag}: none of the questions names anything to count.")
        return Split(examples, np.arange(len(examples)))

    def batches(self, first_step: int, part: BatchPart = WHOLE) -> tf.data.Dataset:
        """Each kind of label gets its share of the batches, however many questions it has."""
        config, labels = self.config, self.train.column("label")
        shares = np.array([config.share_counts, config.share_boxes, config.share_absent])
        chances = shares[labels] / np.bincount(labels)[labels]
        cumulative = np.cumsum(chances)[:-1] / chances.sum()

        def draw(step: int) -> np.ndarray:
            uniforms = np.random.default_rng([config.seed, step]).random(config.batch_size)
            return np.asarray(self.train.indices[np.searchsorted(cumulative, uniforms[part.rows(config.batch_size)])])

        return self.train.cache.batches(range(first_step, config.max_steps), draw)

    def evaluate(self) -> dict[str, float]:
        """Returns the accuracy on each kind of label. The score is their mean."""
        filled = batching.in_batches(self.dev.indices, self.config.batch_size)
        batches = self.dev.cache.batches(range(len(filled)), filled.__getitem__)
        labels, true = self.dev.column("label"), self.dev.column("count")
        predicted = np.concatenate([self._predict(batch) for batch in batches])[: len(true)]
        predicted = np.clip(predicted.astype(int), 0, self.config.max_count)
        figures = {
            f"accuracy_{label.name.lower()}": count_errors.accuracy(predicted[rows].tolist(), true[rows].tolist())
            for label in Label
            if (rows := labels == label).any()
        }
        rmse = count_errors.rmse(predicted.tolist(), true.tolist())
        return {"score": sum(figures.values()) / len(figures), **figures, "rmse": rmse}

    def save_model(self, path: Path) -> None:
        model_folder.save(self.model, path, self._subjects)


class SubjectCounterTask(SubjectRegionTask[SubjectCounterConfig, SubjectCounter]):
    """Trains the head: self-critically on every count, and by imitation where the boxes are known."""

    model_class = SubjectCounter

    def losses(self, batch: SubjectBatch) -> dict[str, Tensor]:
        config, has_boxes = self.config, batch["label"] != Label.COUNTS
        outputs = self.model.head(batch, training=True)
        count_loss = self.model.self_critical_loss(outputs, batch["count"])
        boxes_loss = tf.where(has_boxes, box_loss(outputs, batch["boxes"], batch["true_boxes"], config.pick_weight), 0)
        label_loss = tf.where(has_boxes, count_loss + config.box_weight * boxes_loss, config.count_weight * count_loss)
        return {
            "loss": label_loss + self.model.apart_loss(outputs, batch["boxes"]),
            "count_loss": count_loss,
            "box_loss": boxes_loss,
            "accuracy": 100 * tf.cast(outputs["count"] == batch["count"], tf.float32),
        }
