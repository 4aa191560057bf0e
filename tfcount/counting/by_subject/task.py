"""The counting task: which examples a step sees, what they cost, and how a model is judged."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf

from tfcount.configuration import Config
from tfcount.counting import question_records
from tfcount.counting.by_subject.box_supervision import box_loss
from tfcount.counting.by_subject.example_cache import ExampleCache
from tfcount.counting.by_subject.model import Counter
from tfcount.counting.by_subject.selected_regions import Kind, cache_regions
from tfcount.errors import TfcountError
from tfcount.layers import geometry
from tfcount.losses import IRLCLoss
from tfcount.measures import count_errors
from tfcount.records.record_folder import RecordFolder
from tfcount.saving import model_folder
from tfcount.saving.model_folder import ModelFolder
from tfcount.training import hold_out
from tfcount.training.batching import WHOLE, Shard
from tfcount.training.task import Group
from tfcount.types import Tensor

# What stored weights only make sense with
INHERITED = (
    "backbone",
    "backbone_revision",
    "prompts",
    "rival_classes",
    "projection_units",
    "units",
    "interaction_units",
)
_REGION_FIELDS = ("features", "evidence", "boxes", "similarities", "region_mask", "question")


@dataclasses.dataclass(frozen=True)
class Split:
    """Some of a cache's examples."""

    cache: ExampleCache
    indices: np.ndarray


def split_by_image(cache: ExampleCache, share: float) -> tuple[Split, Split]:
    is_dev = hold_out.is_dev(cache.column("draw"), share)
    return Split(cache, np.flatnonzero(~is_dev)), Split(cache, np.flatnonzero(is_dev))


def check(config: Config, folders: Sequence[RecordFolder], start: ModelFolder | None = None) -> None:
    """Refuses, before any work, what cannot be trained."""
    for records in folders:
        question_records.check(records, config)


def starting_model(config: Config, start: ModelFolder | None = None, backbone_dir: Path | None = None) -> Counter:
    model = Counter(config, backbone_dir)
    if start:
        start.restore(model)
    else:
        model.encode_rivals()
    return model


def set_up(
    model: Counter, train_folders: Sequence[RecordFolder], dev_folders: Sequence[RecordFolder], cache: Path
) -> "CountingTask":
    train = _whole(cache_regions(model, train_folders, cache), "--train")
    subjects = question_records.subjects(train_folders)
    if dev_folders:
        return CountingTask(model, train, _whole(cache_regions(model, dev_folders, cache), "--dev"), subjects)
    return CountingTask(model, *split_by_image(train.cache, model.config.dev_share), subjects)


def _whole(examples: ExampleCache, flag: str) -> Split:
    if not len(examples):
        raise TfcountError(f"{flag}: none of the questions names anything to count.")
    return Split(examples, np.arange(len(examples)))


class CountingTask:
    """Trains a counter's head: self-critically on every count, and by imitation where the boxes are known."""

    def __init__(self, model: Counter, train: Split, dev: Split, subjects: Mapping[str, int] | None = None) -> None:
        self._subjects = subjects
        self._model, self._config, self._train, self._dev = model, model.config, train, dev
        self.network = model.head
        self.groups = [Group(model.head, model.config.learning_rate)]
        self._count_loss = IRLCLoss(model.config.entropy_weight, model.config.interaction_weight, reduction=None)
        self._predict = tf.function(lambda batch: self.network(_regions(batch))["count"], jit_compile=model.config.xla)
        # Each kind of label gets its share of the batches, however many questions it has.
        kinds = train.cache.column("kind")[train.indices]
        shares = np.array([self._config[f"share_{kind.name.lower()}"] for kind in Kind])
        chances = shares[kinds] / np.bincount(kinds)[kinds]
        self._cumulative_chances = np.cumsum(chances)[:-1] / chances.sum()
        self._dev_kinds, self._dev_counts = (dev.cache.column(name)[dev.indices] for name in ("kind", "count"))

    def batches(self, first_step: int, shard: Shard = WHOLE) -> tf.data.Dataset:
        size = self._config.batch_size

        def draw(step: int) -> np.ndarray:
            uniforms = np.random.default_rng([self._config.seed, step]).random(size)[shard.rows(size)]
            return np.asarray(self._train.indices[np.searchsorted(self._cumulative_chances, uniforms)])

        return self._train.cache.batches(range(first_step, self._config.max_steps), draw)

    def losses(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        config, has_boxes = self._config, batch["kind"] != Kind.COUNTS
        outputs = self.network(_regions(batch), training=True)
        count_loss = self._count_loss(tf.minimum(batch["count"], config.max_count), outputs["rollouts"])
        boxes_loss = tf.where(has_boxes, box_loss(outputs, batch["boxes"], batch["true_boxes"], config.pick_weight), 0)
        label_loss = tf.where(has_boxes, count_loss + config.box_weight * boxes_loss, config.count_weight * count_loss)
        return {
            "loss": label_loss + config.apart_weight * _interactions_apart(outputs["interactions"], batch["boxes"]),
            "count_loss": count_loss,
            "box_loss": boxes_loss,
            "accuracy": 100 * tf.cast(outputs["count"] == batch["count"], tf.float32),
        }

    def evaluate(self) -> dict[str, float]:
        """The accuracy on each kind of label. The score is their mean."""
        size, indices = self._config.batch_size, self._dev.indices
        filled = np.resize(indices, (-(-len(indices) // size), size))  # The last batch is filled up with repeats.
        batches = self._dev.cache.batches(range(len(filled)), filled.__getitem__)
        predicted = np.concatenate([self._predict(batch) for batch in batches])[: len(indices)]
        figures = {
            f"accuracy_{kind.name.lower()}": count_errors.accuracy(
                predicted[rows].tolist(), self._dev_counts[rows].tolist()
            )
            for kind in Kind
            if (rows := self._dev_kinds == kind).any()
        }
        rmse = count_errors.rmse(predicted.tolist(), self._dev_counts.tolist())
        return {"score": sum(figures.values()) / len(figures), **figures, "rmse": rmse}

    def save_model(self, path: Path) -> None:
        model_folder.save(self._model, path, self._subjects)


def _interactions_apart(interactions: Tensor, boxes: Tensor) -> Tensor:
    """How much regions that do not touch affect each other.

    Left free, the head lowers every logit a little at each pick. That countdown suits the counts in the training set,
    and stops it short in any scene that has more.
    """
    return tf.reduce_mean(tf.where(geometry.overlaps(boxes, boxes)[0] == 0, tf.abs(interactions), 0), axis=(1, 2))


def _regions(batch: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name: batch[name] for name in _REGION_FIELDS}
