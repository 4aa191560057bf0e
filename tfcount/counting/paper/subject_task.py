"""Trains a `PaperCounter`'s head on the regions of each question's subject, which are selected once."""

import collections
import enum
import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tfcount.counting import cache
from tfcount.counting.cache import Pool
from tfcount.counting.data import question_records
from tfcount.counting.paper import own_heads
from tfcount.counting.paper.config import SubjectConfig
from tfcount.counting.paper.model import PaperCounter
from tfcount.counting.stages import Stages
from tfcount.errors import QuestionError, TfcountError
from tfcount.formats.examples import Question
from tfcount.measures import count_errors
from tfcount.records.record_folder import RecordFolder
from tfcount.saving import model_folder
from tfcount.training import batching, hold_out
from tfcount.training.batching import WHOLE, BatchPart
from tfcount.training.task import Group, Inputs, Task
from tfcount.types import Labels, Tensor
from tfcount.wording import quantity

_SETTINGS = ("backbone", "backbone_revision", "image_size", "prompts", "unlikely_subjects", "num_regions", "max_count")

_log = logging.getLogger(__name__)


class _Label(enum.IntEnum):
    COUNTS = 0  # A count alone
    BOXES = 1  # A box for each object
    ABSENT = 2  # Boxes were drawn in this image, and none for this subject.


class SubjectTask(Task[SubjectConfig, Mapping[str, Tensor]]):
    def __init__(self, inputs: Inputs[SubjectConfig]) -> None:
        super().__init__(inputs)
        self.model = PaperCounter(self.config, backbone_dir=inputs.backbone_dir, with_backbone=False)
        if inputs.start:
            inputs.start.restore(self.model)
        else:
            self.model.front_end.region_stage.set_up(self.model.backbone, self.config.rival_classes)
        self.groups = [Group(self.model.head, self.config.learning_rate)]
        self._predict = tf.function(lambda batch: self.model.head(batch)["count"], jit_compile=self.config.xla)

    @classmethod
    def check(cls, inputs: Inputs[SubjectConfig]) -> None:
        own_heads.check_known(inputs.config.head)
        PaperCounter.region_maker(inputs.config).check_all([*inputs.train, *inputs.dev], inputs.start)

    def fill_cache(self, folder: Path) -> None:
        self.train = self._cached(self.inputs.train, folder, "--train")
        self._subjects = question_records.subjects(self.inputs.train)
        if self.inputs.dev:
            self.dev = self._cached(self.inputs.dev, folder, "--dev")
        else:
            self.train, self.dev = (own[""] for own in cache.split({"": self.train}, self.config.dev_share))

    def _cached(self, records: Sequence[RecordFolder], folder: Path, flag: str) -> Pool:
        settings = ["subject", *(self.config[key] for key in _SETTINGS)]
        if not (tables := cache.tables(folder, self.model.front_end, records, settings, self._examples(records))):
            raise TfcountError(f"{flag}: none of the questions names anything to count.")
        return Pool.of(tables["examples"])

    def _examples(self, folders: Sequence[RecordFolder]) -> Iterator[tuple[str, dict[str, Any]]]:
        config, stages = self.config, Stages(self.model)
        select = tf.function(self.model.front_end.select, autograph=False)
        left_out, too_high = collections.Counter[str](), 0
        for record in question_records.read_all(folders, "Selecting regions"):
            patches = stages.describe(record.regions.features)
            unlikely = () if record.questions[0].boxes is None else config.unlikely_subjects
            for question in (*record.questions, *cache.unlikely_questions(record, unlikely)):
                try:
                    regions = select(patches, stages.subject_queries(stages.understand(question.text)["reading"]))
                except QuestionError:
                    left_out[question.text] += 1
                    continue
                too_high += question.count > config.max_count
                halved = {"features": regions["features"].numpy().astype(np.float16)}
                yield "examples", regions | halved | _labels(question, config.max_count)
        if too_high:
            _log.warning("%d counts are above --config.max_count, and train as %d.", too_high, config.max_count)
        if left_out:
            questions = quantity(left_out.total(), "question")
            _log.warning('Left out %s with nothing to count, such as "%s".', questions, min(left_out))

    def batches(self, first_step: int, part: BatchPart = WHOLE) -> tf.data.Dataset:
        config = self.config
        sample = self.train.sampler([config.share_counts, config.share_boxes, config.share_absent])
        steps = range(first_step, config.max_steps)
        return batching.dataset(
            steps, lambda at: sample(part.of(batching.uniforms(config.seed, at, config.batch_size)))
        )

    def losses(self, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        labels = Labels(count=batch["count"], boxes=batch["true_boxes"], is_located=batch["label"] != _Label.COUNTS)
        outputs = self.model.head(batch, training=True)
        is_right = tf.cast(outputs["count"], tf.int32) == batch["count"]
        return self.model.head_losses((outputs, batch["boxes"]), labels) | {"accuracy": tf.where(is_right, 100.0, 0.0)}

    def evaluate(self) -> dict[str, float]:
        """Returns the accuracy on each type of label. The score is their mean."""
        labels, true = self.dev.column("label"), self.dev.column("count")
        batches = map(self.dev.rows, batching.in_batches(self.dev.indices, self.config.batch_size))
        predicted = np.concatenate([self._predict(batch) for batch in batches])[: len(true)]
        predicted = np.clip(predicted.astype(int), 0, self.config.max_count)
        figures = {
            f"accuracy_{label.name.lower()}": count_errors.accuracy(predicted[rows].tolist(), true[rows].tolist())
            for label in _Label
            if (rows := labels == label).any()
        }
        rmse = count_errors.rmse(predicted.tolist(), true.tolist())
        return {"score": sum(figures.values()) / len(figures), **figures, "rmse": rmse}

    def save_model(self, path: Path) -> None:
        model_folder.save(self.model, path, self._subjects)


def _labels(question: Question, max_count: int) -> dict[str, np.ndarray]:
    true_boxes, label = np.zeros((1, max_count, 4), np.float32), _Label.COUNTS
    if question.boxes is not None and question.count <= max_count:
        true_boxes[0, : question.count] = np.reshape(question.boxes, (-1, 4))
        label = _Label.BOXES if question.count else _Label.ABSENT
    count, kind = np.array([[question.count], [label]], np.int32)
    hashes = np.array([hold_out.split_hash(question.image)], np.float32)
    return {"count": count, "true_boxes": true_boxes, "label": kind, "split_hash": hashes}
