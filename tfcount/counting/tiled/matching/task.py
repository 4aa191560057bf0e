"""Trains a matcher, and adds it to the starting counter."""

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
import tensorflow as tf

from tfcount.configuration.schema import Role
from tfcount.counting import cache
from tfcount.counting.data import question_records
from tfcount.counting.tiled.matching import episodes, exemplars, head_losses
from tfcount.counting.tiled.matching.config import MatcherConfig
from tfcount.counting.tiled.matching.episodes import CLASSES, Episodes
from tfcount.counting.tiled.matching.head import Centres, CentresHead, RegionPicks
from tfcount.counting.tiled.matching.matcher import Matcher
from tfcount.counting.tiled.model import TiledCounter
from tfcount.errors import TfcountError, UsageError
from tfcount.records.record_folder import RecordFolder
from tfcount.saving import model_folder
from tfcount.training import hold_out
from tfcount.training.batching import WHOLE, BatchPart
from tfcount.training.task import Group, Inputs, Task
from tfcount.types import Tensor

_RECORDS_FOR_COMPONENTS, _MOST_DEV_BATCHES = 24, 40


class MatcherTask(Task[MatcherConfig, Mapping[str, Tensor]]):
    """It goes on from the starting model's matcher, if that has weights of the same shapes."""

    def __init__(self, inputs: Inputs[MatcherConfig]) -> None:
        super().__init__(inputs)
        start, config = cast(Any, inputs.start), self.config
        old = start.load(TiledCounter, inputs.backbone_dir, with_backbone=False)
        arguments = old.arguments() | {"matcher": Matcher.new(config, inputs.backbone_dir)}
        self.model = TiledCounter(start.config, **arguments, backbone_dir=inputs.backbone_dir, with_backbone=False)
        self.head: CentresHead = cast(Matcher, self.model.matcher).head
        goes_on = old.matcher and old.matcher.config.with_role(Role.WEIGHTS) == config.with_role(Role.WEIGHTS)
        if not goes_on:
            some = (itertools.islice(question_records.read(own), _RECORDS_FOR_COMPONENTS) for own in inputs.train)
            self.head.set_up(np.concatenate([record.regions.features[::3] for own in some for record in own]))
        weights = self.model.stored_weights() | self.model.backbone_weights(tuned := old.backbone_weights())
        for name, weight in (old.stored_weights() | tuned).items():
            if goes_on or not name.startswith(f"{self.head.name}/"):
                weights[name].assign(weight)
        self.head.trainable = True
        self.groups = [Group(self.head, config.learning_rate)]
        self._score = tf.function(self._dev_figures, jit_compile=config.xla, autograph=False)

    @classmethod
    def check(cls, inputs: Inputs[MatcherConfig]) -> None:
        if not inputs.start:
            raise UsageError("a matcher is added to a counter. Give --init_from=counter, or a model of your own.")
        if cast(Any, inputs.start.arguments["matcher"] or {}).get("lessons"):
            raise TfcountError(f"--init_from={inputs.start.path}: this config would lose its lessons.")
        for folder in (*inputs.train, *inputs.dev):
            folder.check_features(inputs.config.patch_features())

    def fill_cache(self, folder: Path) -> None:
        self.train = self._cached(self.inputs.train, folder, "--train")
        if self.inputs.dev:
            self.dev = self._cached(self.inputs.dev, folder, "--dev")
        else:
            tables, classes = self.train.tables, self.train.classes
            sides = hold_out.split(range(len(classes)), classes["split_hash"].tolist(), self.config.dev_share)
            self.train, self.dev = (Episodes(tables, classes[rows]) for rows in sides)
        size = self.config.batch_size
        numbers = range(min(-(-2 * len(self.dev.classes) // size), _MOST_DEV_BATCHES))
        self._dev_batches = self.dev.dataset(0, numbers, range(size))

    def _cached(self, records: Sequence[RecordFolder], folder: Path, flag: str) -> Episodes:
        describe = tf.function(self.head.describe, autograph=False)
        rows = episodes.rows(question_records.read_all(records, "Reading tiles"), describe)
        tables = cache.tables(folder, self.head, records, self.config.patch_features(), rows)
        if not len(classes := tables[CLASSES][tables[CLASSES]["weight"] > 0]):
            raise TfcountError(f"{flag}: its objects are all too small or too large for their tiles.")
        return Episodes(tables, classes)

    def batches(self, first_step: int, part: BatchPart = WHOLE) -> tf.data.Dataset:
        config = self.config
        return self.train.dataset(config.seed, range(first_step, config.max_steps), part.rows(config.batch_size))

    def losses(self, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        config = self.config
        centres, picks = _run(
            self.head, batch, config.num_regions, training=True, samples=config.self_critical_weight > 0
        )
        return head_losses.of_tiles(centres, picks, batch, config.pick_weight, config.self_critical_weight)

    def evaluate(self) -> dict[str, float]:
        """The score is the F1 of the picks in dev episodes. The error is that of their counts, in percent."""
        right, counted, true = np.concatenate(list(map(self._score, self._dev_batches)), axis=1)
        scale = 1 / (true + 2)
        return {
            "score": float(200 * (right @ scale) / max((counted + true) @ scale, 1e-6)),
            "relative_error": float(100 * np.mean(np.abs(counted - true) / np.maximum(true, 3))),
        }

    def _dev_figures(self, batch: Mapping[str, Tensor]) -> Tensor:
        _, picks = _run(self.head, batch, self.config.max_count)
        is_right = picks["is_picked"] & head_losses.are_right(picks, batch["objects"])
        totals = (tf.reduce_sum(tf.cast(own, tf.float32), axis=1) for own in (is_right, picks["is_picked"]))
        return tf.stack([*totals, batch["count"]])

    def save_model(self, path: Path) -> None:
        model_folder.save(self.model, path, cast(Any, self.inputs.start).subjects())


def _run(head: CentresHead, batch: Mapping[str, Tensor], regions: int, **options: bool) -> tuple[Centres, RegionPicks]:
    tiles: Any = [
        {
            "features": tf.cast(batch[f"{prefix}features"], tf.float32),
            "pixels": tf.cast(batch[f"{prefix}pixels"], tf.float32) / 255,
        }
        for prefix in ("", "other_")
    ]

    def choose(own: Tensor, other: Tensor) -> Tensor:
        return tf.where(tf.reshape(batch["is_other"], (*own.shape[:2], *[1] * (own.shape.rank - 2))), other, own)

    pooled = tf.nest.map_structure(choose, *(exemplars.pool(own, batch["exemplars"], batch["signs"]) for own in tiles))
    return head(tiles[0], pooled, regions=regions, **options)
