"""Trains a `ViewCounter`: which examples a step sees, what they cost, and how a model is judged."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tfcount.counting import question_records
from tfcount.counting.by_view import calibration, stop_rule, supervision, view_cache
from tfcount.counting.by_view.config import ViewCounterConfig
from tfcount.counting.by_view.head import Picks
from tfcount.counting.by_view.model import ViewCounter
from tfcount.counting.by_view.view_cache import Examples, LabelKind
from tfcount.errors import TfcountError
from tfcount.measures import count_errors
from tfcount.records.record_folder import RecordFolder
from tfcount.saving import model_folder
from tfcount.training import batching, hold_out
from tfcount.training.batching import WHOLE, BatchPart
from tfcount.training.task import Group, Inputs, Task
from tfcount.types import Tensor

_WIDE_SHARES = {LabelKind.MANY: 0.78, LabelKind.BOXES: 0.08, LabelKind.ABSENT: 0.09}
_OTHER_WIDE_SHARE = 0.025
# Crowded examples come in few classes, and people's in any. So most are shown as if their noun were a new one.
_NAMED_OF_MANY = 0.35
_WORDS, _COMMON_WORD = ("noun_words", "condition_words"), 10


@dataclasses.dataclass(frozen=True)
class Pool:
    """Some of a cache's examples, all with one number of regions."""

    examples: Examples
    indices: np.ndarray

    def column(self, name: str) -> np.ndarray:
        return np.asarray(self.examples.rows[name][self.indices])


class ViewCounterTask(Task[ViewCounterConfig, Mapping[str, Tensor]]):
    """Trains the head: on every count's probability, and on each pick's where the objects are marked.

    A batch has examples with few regions, and a small part with all of a view's, which cost about ten times as much.
    """

    def __init__(self, inputs: Inputs[ViewCounterConfig]) -> None:
        super().__init__(inputs)
        self.model = ViewCounter(self.config, inputs.backbone_dir, with_backbone=False)
        if inputs.start:
            inputs.start.restore(self.model)
        else:
            self.model.set_up_region_stage()
        self.groups = [Group(self.model.head, self.config.learning_rate)]
        self._predict = tf.function(self._margins_and_logits, jit_compile=self.config.xla, autograph=False)

    @classmethod
    def check(cls, inputs: Inputs[ViewCounterConfig]) -> None:
        for records in (*inputs.train, *inputs.dev):
            ViewCounter.region_maker(inputs.config).check(records, {})

    def fill_cache(self, folder: Path) -> None:
        self.train = self._cached(self.inputs.train, folder, "--train")
        self._subjects = question_records.subjects(self.inputs.train)
        if self.inputs.dev:
            self.dev = self._cached(self.inputs.dev, folder, "--dev")
            return
        lots = np.concatenate([pool.column("draw") for pool in self.train]).tolist()
        first_for_training = min(hold_out.split(lots, lots, self.config.dev_share)[0])
        is_dev = [pool.column("draw") < first_for_training for pool in self.train]
        self.dev = [Pool(pool.examples, np.flatnonzero(own)) for pool, own in zip(self.train, is_dev, strict=True)]
        self.train = [Pool(pool.examples, np.flatnonzero(~own)) for pool, own in zip(self.train, is_dev, strict=True)]

    def _cached(self, records: Sequence[RecordFolder], folder: Path, flag: str) -> list[Pool]:
        pools = [Pool(own, np.arange(len(own.rows))) for own in view_cache.cached(self.model, records, folder)]
        if not any(len(pool.indices) for pool in pools):
            raise TfcountError(f"{flag}: none of the questions names one kind of thing to count.")
        return pools

    def batches(self, first_step: int, part: BatchPart = WHOLE) -> tf.data.Dataset:
        """Each kind of label gets its share of the batches, however many questions it has."""
        config, (few, wide) = self.config, self.train
        shares = [
            [config.share_counts, config.share_boxes, config.share_absent, config.share_qualified, 0.0],
            [_WIDE_SHARES.get(kind, _OTHER_WIDE_SHARE) for kind in LabelKind],
        ]
        number = round(config.share_many * config.batch_size) if len(few.indices) else config.batch_size
        number = max(number, part.count) if len(wide.indices) and (number or config.share_many) else 0
        sizes = (config.batch_size - min(number, config.batch_size), min(number, config.batch_size))
        drawn = [(at, pool, _thresholds(pool, shares[at])) for at, pool in enumerate(self.train) if sizes[at]]

        is_common = _are_common_words(self.train, config.word_buckets)

        def make(step: int) -> dict[str, np.ndarray]:
            batch, random = dict[str, np.ndarray](), np.random.default_rng([config.seed, step])
            for at, pool, thresholds in drawn:
                chosen = np.searchsorted(thresholds, random.random(sizes[at])[part.rows(sizes[at])])
                own = pool.examples.batch(pool.indices[chosen])
                own |= {name: own[name] * is_common[own[name]] for name in _WORDS}
                is_named = random.random(sizes[at])[part.rows(sizes[at])] < _NAMED_OF_MANY
                own["noun_words"] *= (is_named | (own["label"] != LabelKind.MANY))[:, None]
                batch |= {f"{at}/{name}": values for name, values in own.items()}
            return batch

        return batching.dataset(range(first_step, config.max_steps), make)

    def losses(self, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        parts = [{name[2:]: values for name, values in batch.items() if name[0] == at} for at in "01"]
        each = [self._losses(own) for own in parts if own and own["count"].shape[0] != 0]
        return {name: tf.concat([own[name] for own in each], axis=0) for name in each[0]}

    def _losses(self, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        config, counts, picks = self.config, batch["count"], self._pick(batch, training=True)
        box_loss = supervision.box_loss(picks, batch["objects"], counts, config.pick_weight)
        box_loss = tf.where(batch["has_places"] > 0, box_loss, 0.0)
        shown = tf.where(batch["has_places"] > 0, supervision.shown_count(picks, batch["objects"], counts), counts)
        count_loss = supervision.count_loss(picks, counts, batch["is_qualified"] > 0, config, shown)
        return {
            "loss": count_loss + config.box_weight * box_loss,
            "count_loss": count_loss,
            "box_loss": box_loss,
            "accuracy": 100 * tf.cast(tf.argmax(picks["count_logits"], 1, tf.int32) == counts, tf.float32),
        }

    def _pick(self, batch: Mapping[str, Tensor], training: bool = False) -> Picks:
        values: Any = {name: tf.cast(v, tf.float32) if v.dtype == tf.float16 else v for name, v in batch.items()}
        return self.model.pick(values, values["features"], values, training=training)

    def _margins_and_logits(self, batch: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
        picks = self._pick(batch)
        return picks["margins"], picks["count_logits"]

    def evaluate(self) -> dict[str, float]:
        """Returns the accuracy on each kind of label, and the error on many objects. The score is their mean merit.

        It also fits the model's confidence to the people's counts among the dev questions, if there are enough.
        """
        predicted, labels, true, surprise = [], [], [], {}
        for at, pool in enumerate(self.dev):
            if not len(pool.indices):
                continue
            size = max(1, self.config.batch_size // (1, 4)[at])
            outputs = [self._predict(pool.examples.batch(rows)) for rows in batching.in_batches(pool.indices, size)]
            margins, logits = (np.concatenate(values)[: len(pool.indices)] for values in zip(*outputs, strict=True))
            predicted.append(stop_rule.decide(logits, margins, zero_weight=self.config.zero_weight)["count"].numpy())
            labels.append(pool.column("label"))
            true.append(pool.column("count"))
            if not at and (rows := labels[0] == LabelKind.COUNTS).sum() >= calibration.LEAST_QUESTIONS:
                self.model.calibration.assign(
                    calibration.fit(logits[rows], margins[rows], true[0][rows], predicted[0][rows])
                )
                surprise["log_loss_counts"] = float(-np.maximum(logits[rows, true[0][rows]], -10).mean())
        return _figures(*map(np.concatenate, (predicted, true, labels))) | surprise

    def save_model(self, path: Path) -> None:
        model_folder.save(self.model, path, self._subjects)


def _are_common_words(pools: Sequence[Pool], buckets: int) -> np.ndarray:
    """The embedding of a word that few questions have would learn their answers by heart, so it is left as it is."""
    ids = np.concatenate([pool.column(name).ravel() for pool in pools for name in _WORDS])
    return np.bincount(ids, minlength=buckets + 1) >= _COMMON_WORD


def _thresholds(pool: Pool, shares: Sequence[float]) -> np.ndarray:
    labels = pool.column("label")
    chances = np.array(shares)[labels] / np.bincount(labels)[labels]
    return np.asarray(np.cumsum(chances)[:-1] / chances.sum())


def _figures(predicted: np.ndarray, true: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    figures, merits = {}, []
    for kind in LabelKind:
        own = predicted[labels == kind].tolist(), true[labels == kind].tolist()
        if own[0] and kind == LabelKind.MANY:
            figures["relative_error_many"] = count_errors.relative_error(*own) or 0.0
            merits.append(100 - figures["relative_error_many"])
        elif own[0]:
            merits.append(figures.setdefault(f"accuracy_{kind.name.lower()}", count_errors.accuracy(*own)))
    few = labels != LabelKind.MANY if (labels != LabelKind.MANY).any() else slice(None)
    return {
        "score": sum(merits) / len(merits),
        **figures,
        "rmse": count_errors.rmse(predicted[few].tolist(), true[few].tolist()),
    }
