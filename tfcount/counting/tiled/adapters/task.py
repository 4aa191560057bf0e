"""Trains lessons: several copies of each at once, so that every photograph is counted by a copy that never saw it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

import numpy as np
import tensorflow as tf

from tfcount.backbones import hardware
from tfcount.configuration import loading
from tfcount.configuration.schema import Role
from tfcount.counting import cache
from tfcount.counting.lesson_reports import LessonReport
from tfcount.counting.tiled import lesson_index, taught_models, tiling
from tfcount.counting.tiled.adapters import classes, residuals, tile_features
from tfcount.counting.tiled.adapters.config import LessonsConfig
from tfcount.counting.tiled.adapters.lessons import Lesson
from tfcount.counting.tiled.adapters.residuals import AdapterInputs, Residuals
from tfcount.counting.tiled.evidence_v1 import pick_losses, region_features
from tfcount.counting.tiled.model import TiledCounter
from tfcount.errors import TfcountError, UsageError
from tfcount.io import paths, storage
from tfcount.records.mapped import Table
from tfcount.saving import model_folder
from tfcount.training import batching
from tfcount.training.batching import WHOLE, BatchPart
from tfcount.training.task import Group, Inputs, Task
from tfcount.types import Tensor

_BATCHED = ("features", "evidence", "prior", "boxes", "objects", "is_first", "is_owned")
_TILES_FOR_MEANS = 200
_LEAST_DEVIATION = 0.6


class LessonsTask(Task[LessonsConfig, Mapping[str, Tensor]]):
    """Copy k of a lesson learns from all photographs but those of fold k. The last learns from all, and is kept.

    A lesson is kept only while its copies count better than the starting model.
    """

    def __init__(self, inputs: Inputs[LessonsConfig]) -> None:
        super().__init__(inputs)
        config, self._groups = self.config, classes.by_class(inputs.train)
        self._start = cast(Any, inputs.start).load(TiledCounter, inputs.backbone_dir, with_backbone=False)
        if inputs.start_is_own:
            self._start = self._model(
                taught_models.lessons_besides(self._start, {own.key: None for own in self._groups})
            )
        self._zooms = [config.lesson_zoom or group.zoom() for group in self._groups]
        widths = (self._start.feature_width, region_features.width(len(config.prompts)), config.lesson_units)
        self._copies = [Residuals(config.folds + 1, *widths, name=f"lesson{at}") for at in range(len(self._groups))]
        self.groups = [Group(copies, config.learning_rate) for copies in self._copies]
        self._regions = min(config.view_regions, self._start.backbone.num_patches)
        self._detect = tf.function(self._detect_with_one, autograph=False, jit_compile=config.xla)
        self._reports, self._deviations = list[LessonReport](), list[float]()

    @classmethod
    def check(cls, inputs: Inputs[LessonsConfig]) -> None:
        if not inputs.start:
            raise UsageError("lessons are added to a model. Give --init_from=counter.")
        if inputs.dev:
            raise UsageError("lessons are judged by cross-validation on all their photographs. Leave out --dev.")
        if units := {own["units"] for own in inputs.start.arguments["lessons"]} - {inputs.config.lesson_units}:
            raise TfcountError(
                f"{inputs.start.path}: its lessons have lesson_units={min(units)}, so the config must too."
            )
        TiledCounter.region_maker(inputs.config).check_all(inputs.train, inputs.start)

    def fill_cache(self, folder: Path) -> None:
        config, records = self.config, self.inputs.train
        precision = hardware.precision_for(config)
        rows = tile_features.rows(self._start, records, self._groups, self._zooms, precision)
        has_photographs = [bool(own.photographs) and paths.parse(own.photographs).exists() for own in records]
        settings = [cast(Any, self.inputs.start).fingerprint(), self._start.describe_itself(), self._zooms, precision]
        tables = cache.tables(folder, self._start, records, [*settings, has_photographs], rows)
        self._tables = [tables[str(at)] for at in range(len(self._groups))]
        for group, zoom, table, copies in zip(self._groups, self._zooms, self._tables, self._copies, strict=True):
            some = table[:: -(-len(table) * zoom**2 // _TILES_FOR_MEANS)]
            mean_count = np.mean([example.question.count for example in group.examples])
            inputs = AdapterInputs(*(np.concatenate(some[name]) for name in AdapterInputs._fields))
            copies.set_up(inputs, float(mean_count) / zoom**2)

    def batches(self, first_step: int, part: BatchPart = WHOLE) -> tf.data.Dataset:
        config = self.config
        labels = [
            {
                "count": np.array([example.question.count for example in group.examples], np.float32),
                "has_places": np.array([example.question.has_places for example in group.examples]),
                "fold": group.folds(config.folds),
            }
            for group in self._groups
        ]
        labels, tables = tf.nest.map_structure(batching.in_memory, labels), list(map(Table, self._tables))

        def make(step: Tensor) -> dict[str, Tensor]:
            batch = dict[str, Tensor]()
            for at, (zoom, table, own) in enumerate(zip(self._zooms, tables, labels, strict=True)):
                size = max(config.batch_size // zoom**2, 2, part.count)
                rows = part.of(batching.shuffled(config.seed, step, size, len(own["count"])))
                arrays = table.read(rows, _BATCHED) | {name: tf.gather(values, rows) for name, values in own.items()}
                arrays["weight"] = tf.fill(rows.shape, config.batch_size / size)
                batch |= {f"{at}/{name}": values for name, values in arrays.items()}
            return batch

        return batching.dataset(range(first_step, config.max_steps), make)

    def losses(self, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        each = []
        for at, (group, networks) in enumerate(zip(self._groups, self._copies, strict=True)):
            own = {name.partition("/")[2]: values for name, values in batch.items() if name.startswith(f"{at}/")}
            learns = tf.cast(tf.range(self.config.folds + 1)[:, None] != own["fold"], tf.float32)
            penalty = self.config.lesson_penalty * networks.penalty()[:, None] / len(group.examples)
            each.append(own["weight"] * tf.reduce_mean(learns * self._copies_losses(networks, own) + penalty, axis=0))
        return {"loss": tf.concat(each, axis=0)}

    def _copies_losses(self, networks: Residuals, batch: Mapping[str, Tensor]) -> Tensor:
        """Returns `(copies, photographs)`: the error in the count, and a logistic loss on each pick."""
        config, counts, copies = self.config, batch["count"], self.config.folds + 1
        tiles = {name: tf.reshape(batch[name], (-1, *batch[name].shape[2:])) for name in _BATCHED}
        logits = networks(AdapterInputs(*(tiles[name] for name in AdapterInputs._fields)), tf.range(copies))
        boxes, objects, is_first, is_owned = (tf.concat([tiles[name]] * copies, axis=0) for name in _BATCHED[3:])
        # An object whose patches all have low logits would otherwise never be learned.
        favour = 100 * tf.cast(is_first, tf.float32)
        picks, chosen = residuals.order(tf.reshape(logits, tf.shape(objects)), boxes, self._regions, favour)
        at = tf.gather(chosen, picks["indices"], batch_dims=1)
        by_tile = (picks["margins"], pick_losses.are_right(at, objects), tf.gather(is_owned, at, batch_dims=1))
        margins, is_right, is_owned = (tf.reshape(values, (copies, counts.shape[0], -1)) for values in by_tile)

        error = tf.reduce_sum(tf.where(is_owned, tf.sigmoid(margins), 0.0), axis=-1) - counts
        owned = tf.where(is_owned, tf.stop_gradient(margins), -1e4)
        ranks = tf.argsort(tf.argsort(-owned, axis=-1), axis=-1)
        has_places = batch["has_places"][:, None]
        is_right = tf.where(has_places, is_right, tf.cast(ranks, tf.float32) < counts[:, None])
        weights = tf.where(has_places, config.box_weight, config.guess_weight * tf.cast(is_owned, tf.float32))
        of_picks = tf.reduce_sum(weights * tf.nn.softplus(tf.where(is_right, -margins, margins)), axis=-1)
        return of_picks + config.count_weight * tf.sqrt((tf.square(error) + 1) / (counts + 1))

    def evaluate(self) -> dict[str, float]:
        """The score is what the kept lessons take off the starting model's mean absolute error, in percent.

        Before the first step it is -1, so that the report is of lessons that were tried, even if none is kept.
        """
        self._reports, self._deviations, errors = [], [], []
        if not any(np.any(networks.bias.numpy()) for networks in self._copies):
            return {"score": -1.0}
        for at, group in enumerate(self._groups):
            folds = group.folds(self.config.folds)
            questions, photographs = [example.question for example in group.examples], len(group.photographs)
            counts, variances = np.transpose([self._count(at, row, fold) for row, fold in enumerate(folds)])
            before = self._before(at)
            self._reports.append(
                LessonReport.of(group.subject, photographs, questions, before, counts, folds, group.digests)
            )
            errors.append((counts - [question.count for question in questions]) ** 2)
            deviation = np.sqrt(np.mean(errors[-1] / variances)) * (1 + 2 / photographs)
            self._deviations.append(max(float(deviation), _LEAST_DEVIATION))
        rmse = float(np.sqrt(np.concatenate(errors).mean()))
        return {"score": float(np.mean([report.gain for report in self._reports])), "rmse": rmse}

    def _before(self, at: int) -> np.ndarray:
        """Returns the starting model's counts. Where it has learned from a photograph, a held-out one stands in."""
        group, file = self._groups[at], cast(Any, self.inputs.start).path / model_folder.LEARNED
        earlier = storage.read_json(file, list[LessonReport]) if file.exists() and not self.inputs.start_is_own else []
        asked = {example.question.text for example in group.examples}
        known = {digest: count for own in earlier if own.question in asked for digest, count in own.held_out.items()}
        return np.array(list(map(known.get, group.digests, self._tables[at]["before"])))

    def _detect_with_one(self, at: int, inputs: AdapterInputs, boxes: Tensor, fold: Tensor) -> Any:
        picks, _ = residuals.order(self._copies[at](inputs, fold[None])[0], boxes, self._regions)
        return residuals.decode(picks, 1.0)

    def _count(self, at: int, row: int, fold: int) -> tuple[int, float]:
        """Counts one example as the model will, with the copy that did not learn from it. Also gives its variance."""
        own = self._tables[at][row]
        inputs = AdapterInputs(*(np.array(own[name]) for name in AdapterInputs._fields))
        found = self._detect(at, inputs, np.array(own["boxes"]), tf.constant(fold, tf.int32))
        tiles = [{name: values[tile] for name, values in found.items()} for tile in range(len(own["boxes"]))]
        if self._zooms[at] > 1:
            tiles.insert(0, tiles[0] | {"count": tf.constant(0)})
        limits = self._start.limits(self._groups[at].examples[row].size, self._zooms[at])
        merged = tiling.search(lambda state: cast(Any, tiles[int(state.tiles)]), limits)
        return int(tf.size(merged.scores)), float(tf.reduce_sum(residuals.variance(found["scores"])))

    def save_model(self, path: Path) -> None:
        """The starting model's own lessons stay, unless a better one takes their place."""
        new = {self._groups[at].key: self._lesson(at) for at, report in enumerate(self._reports) if report.is_kept}
        lessons = taught_models.lessons_besides(self._start, {key: own["scenes"] for key, (_, own) in new.items()})
        lessons.of_adapters.extend(new.values())
        reports = [vars(report) for report in self._reports] or None
        model_folder.save(self._model(lessons), path, cast(Any, self.inputs.start).subjects(), reports)

    def _lesson(self, at: int) -> taught_models.WithWeights:
        group, (scene, least_likeness) = self._groups[at], lesson_index.domain(np.array(self._tables[at]["scene"]))
        lesson = Lesson(
            question=group.examples[0].question.text,
            subject=group.subject,
            units=self.config.lesson_units,
            zoom=self._zooms[at],
            deviation=self._deviations[at],
            most=max(example.question.count for example in group.examples),
            least_likeness=least_likeness,
        )
        return lesson, {own.name: own.numpy()[-1] for own in self._copies[at].weights} | {"scenes": scene}

    def _model(self, lessons: taught_models.Lessons) -> TiledCounter:
        """Returns the starting model with these lessons, and with this config's values for what a model reads."""
        config: Any = loading.from_stored(self._start.config.to_dict() | self.config.with_role(Role.MODEL), "config")
        return taught_models.with_lessons(self._start, config, lessons, self.inputs.backbone_dir)
