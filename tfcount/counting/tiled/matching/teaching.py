"""Gives a counter's matcher a lesson for each class, where that counts better than what the counter has so far."""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
import tensorflow as tf
from tqdm import tqdm

from tfcount import progress
from tfcount.counting.data import question_records
from tfcount.counting.lesson_reports import LessonReport
from tfcount.counting.tiled import lesson_index, taught_models
from tfcount.counting.tiled.adapters.classes import ClassExamples
from tfcount.counting.tiled.matching import clusters, episodes, head_losses, lesson_examples, match_lessons
from tfcount.counting.tiled.matching.config import MatcherConfig
from tfcount.counting.tiled.matching.exemplars import Exemplars, typical_side
from tfcount.counting.tiled.matching.head import CELLS
from tfcount.counting.tiled.matching.lesson_examples import LabelledTile, LessonPhotograph
from tfcount.counting.tiled.matching.match_lessons import EXEMPLARS, MatchLesson
from tfcount.counting.tiled.matching.matcher import Matcher
from tfcount.counting.tiled.model import TiledCounter
from tfcount.counting.tiled.tile_stages import TileStages
from tfcount.io import paths
from tfcount.records.record_folder import RecordFolder
from tfcount.training.step import TrainStep
from tfcount.training.task import Group, Inputs, Task
from tfcount.types import Tensor

STAGE = "Tuning the matcher"
_FOLDS, _STOPS = 3, np.linspace(-1.5, 1.5, 13)
_LEAST_COUNT, _MOST_SIZE_SPREAD = 4, 0.65  # With fewer objects, or of more mixed sizes, an adapter does better.
_LEAST_COUNTED = 10  # A smaller count's error is taken as a share of this.


def teach(
    model: TiledCounter,
    records: RecordFolder,
    groups: Sequence[ClassExamples],
    reports: Sequence[LessonReport],
    backbone_dir: Path | None,
) -> tuple[TiledCounter, list[LessonReport]]:
    """`model` has the adapters that `reports` are of. Its matcher is tuned in place, and then put back."""
    stages, tuner = TileStages(model), _Tuner(cast(Matcher, model.matcher))
    scenes = [lesson_index.scene(stages.describe(own.regions.features)) for own in question_records.read(records)]
    new, better = dict[str, taught_models.WithWeights](), list(reports)
    for at, (group, report) in enumerate(zip(groups, reports, strict=True)):
        folder, true = paths.parse(records.photographs), np.array([own.question.count for own in group.examples])
        photographs = [
            LessonPhotograph(folder / own.question.image, own.size, own.question, stages) for own in group.examples
        ]
        tuner.begin(at, len(groups))
        if not report.error or np.median(true[true > 0]) < _LEAST_COUNT or not (share := tuner.locate(photographs)):
            continue
        tiles, folds = lesson_examples.cut(photographs, share, tuner.matcher), group.folds(_FOLDS)
        if (margins := tuner.held_out(photographs, tiles, share, folds)) is None:
            continue
        counts, stop = _best_stop(margins, true, folds)
        if not (tried := report.with_counts(counts, true, group.digests)).error < report.error:
            continue
        scene, likeness = lesson_index.domain(np.array([scenes[own.place[1]] for own in group.examples]))
        spread = np.quantile(np.abs(counts - true) / np.maximum(counts, _LEAST_COUNTED), 0.9) * (1 + 2 / len(true))
        values = {"side": share, "spread": float(spread), "most": int(true.max()), "least_likeness": likeness}
        lesson = cast(MatchLesson, {"question": report.question, "subject": group.subject, **values})
        weights = {name: np.asarray(own)[0] for name, own in tuner.tune(tiles).items()}
        tuner.head.irlc.stop_logit.assign_add(stop)
        new[group.key], better[at] = (
            (lesson, weights | {"head": match_lessons.flattened(tuner.head), "scenes": scene}),
            tried,
        )
    tuner.reset()
    old = taught_models.lessons_besides(model, {})._replace(
        of_matcher=taught_models.lessons_besides(
            model, {key: own["scenes"] for key, (_, own) in new.items()}
        ).of_matcher
    )
    old.of_matcher.extend(new.values())
    return taught_models.with_lessons(model, model.config, old, backbone_dir), better


def _best_stop(margins: Sequence[np.ndarray], true: np.ndarray, folds: np.ndarray) -> tuple[np.ndarray, float]:
    """Returns the counts, and what is added to the stop logit. A tuned head is too shy in photographs that are new.

    Each fold is counted with the stop that suits the others, so that its error is not flattered.
    """
    counts = np.array([np.sum(own[:, None] > _STOPS, axis=0) for own in margins]).T

    def best(among: np.ndarray) -> int:
        return int(np.argmin(np.abs(counts - true)[:, among].mean(axis=1) + 0.01 * np.abs(_STOPS)))

    held_out = counts[[best(folds != fold) for fold in folds], np.arange(len(true))]
    return held_out, float(_STOPS[best(folds >= 0)])


class _Tuner(Task[MatcherConfig, Mapping[str, Tensor]]):
    """Tunes the matcher's own head, again and again from the same weights, with one compiled step."""

    def __init__(self, matcher: Matcher) -> None:
        own = matcher.config
        schedule: Any = {"max_steps": own.lesson_steps, "warmup_steps": 10, "batch_size": 8, "weight_decay": 0.0}
        super().__init__(Inputs(dataclasses.replace(own, **schedule), []))
        self.matcher, self.head = matcher, matcher.head
        self.head.trainable = True
        self.groups = [Group(self.head, own.lesson_rate)]
        self._step = TrainStep(self, self.config)
        self._start = {name: variable.numpy() for name, variable in self._step.state.items()}

    def begin(self, lesson: int, lessons: int) -> None:
        """Each lesson is tuned once for each fold, and once more."""
        steps = (_FOLDS + 1) * self.config.max_steps
        self._shares = (done / (lessons * steps) for done in itertools.count(lesson * steps))
        progress.report(STAGE, next(self._shares))

    def reset(self) -> None:
        for name, variable in self._step.state.items():
            variable.assign(self._start[name])

    def locate(self, photographs: Sequence[LessonPhotograph]) -> float:
        """Returns the objects' side as a share of a photograph's, or 0 if they do not suit a matcher."""
        self.reset()
        for own in photographs:
            own.locate(self.matcher)
        shares = np.log(np.concatenate([lesson_examples.sides(own.boxes) / own.side for own in photographs]))
        return float(np.exp(np.median(shares))) if len(shares) and np.std(shares) < _MOST_SIZE_SPREAD else 0.0

    def held_out(
        self, photographs: Sequence[LessonPhotograph], tiles: Sequence[LabelledTile], share: float, folds: np.ndarray
    ) -> list[np.ndarray] | None:
        """Returns the margins of each photograph's regions, from a head and exemplars that did not come from it."""
        margins = [np.zeros(0)] * len(photographs)
        for fold in np.unique(folds):
            if not any(own.whole_objects for own in tiles if folds[own.photograph] != fold):
                return None
            exemplars = self.tune([own for own in tiles if folds[own.photograph] != fold])
            for at in np.flatnonzero(folds == fold).tolist():
                passes = photographs[at].passes(self.matcher, photographs[at].tiles())
                margins[at] = passes.from_lesson(exemplars, tf.constant(share)).margins.numpy()
        return margins

    def tune(self, tiles: Sequence[LabelledTile]) -> Exemplars:
        """Returns the exemplars that the head is now tuned to: those of the largest groups of alike objects."""
        pooled = [own.whole_objects for own in tiles if own.whole_objects]
        objects = tf.nest.map_structure(lambda *each: tf.concat(each, axis=1), *pooled)
        members, medoids = clusters.by_looks(objects, 2 * EXEMPLARS)
        chosen = np.resize(medoids.numpy()[np.argsort(-np.bincount(members), kind="stable")], EXEMPLARS)
        exemplars = tf.nest.map_structure(lambda values: tf.gather(values, chosen, axis=1), objects)
        fixed = {name: tf.repeat(own, self.config.batch_size, axis=0) for name, own in exemplars.items()}
        self.reset()
        random = np.random.default_rng(self.config.seed)
        for step in tqdm(range(self.config.max_steps), STAGE, leave=False, disable=None):
            progress.report(STAGE, next(self._shares))
            rows = [_episode(tiles[at], random) for at in random.integers(len(tiles), size=self.config.batch_size)]
            self._step(fixed | {name: tf.stack([own[name] for own in rows]) for name in rows[0]}, step)
        return cast(Exemplars, exemplars)

    def losses(self, batch: Any) -> dict[str, Tensor]:
        tiles = {name: tf.cast(batch[name], tf.float32) for name in ("features", "pixels")}
        exemplars: Any = {name: batch[name] for name in Exemplars.__annotations__}
        exemplars["sizes"] *= (batch["side"] / typical_side(exemplars))[:, None, None]
        centres, picks = self.head(tiles, exemplars, regions=self.config.num_regions, training=True)
        return head_losses.of_tiles(centres, picks, batch, self.config.pick_weight, 0.0)


def _episode(tile: LabelledTile, random: np.random.Generator) -> dict[str, Tensor]:
    turn, side = random.integers(8), tile.side * np.exp(random.normal(0, 0.1))
    given = tile.features, tile.pixels, np.asarray(tile.boxes, "f"), np.array(turn, "i"), np.array(side, "f")
    return _turned(*map(tf.constant, given))


@tf.function(autograph=False, reduce_retracing=True)
def _turned(features: Tensor, pixels: Tensor, boxes: Tensor, turn: Tensor, side: Tensor) -> dict[str, Tensor]:
    maps = {"features": episodes.turned(features, turn), "pixels": episodes.turned(pixels, turn)}
    return maps | episodes.labels(episodes.turned_boxes(boxes, turn), side, CELLS * features.shape[0]) | {"side": side}
