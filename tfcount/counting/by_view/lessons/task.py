"""Trains lessons: several copies of each at once, so that every photograph is counted by a copy that never saw it."""

import functools
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

import numpy as np
import tensorflow as tf

from tfcount.counting.by_view import evidence, supervision, zooming
from tfcount.counting.by_view.lessons import head, studied_views, syllabus
from tfcount.counting.by_view.lessons.config import TaughtCounterConfig
from tfcount.counting.by_view.lessons.model import Lesson, TaughtCounter
from tfcount.counting.by_view.lessons.studied_views import Studied
from tfcount.counting.by_view.model import ViewCounter
from tfcount.counting.lesson_reports import LessonReport
from tfcount.errors import UsageError
from tfcount.io.weights import named_weights
from tfcount.saving import model_folder
from tfcount.training import batching
from tfcount.training.batching import WHOLE, BatchPart
from tfcount.training.task import Group, Inputs, Task
from tfcount.types import Tensor

_BATCHED = ("features", "evidence", "prior", "boxes", "objects", "is_first", "is_owned")
_VIEWS_FOR_MEANS = 200
# Photographs of one survey have scenes with cosines of 0.85 or more to their mean, and those of another about 0.4.
_LIKENESS_MARGIN, _ALWAYS_ALIKE = 0.15, 0.7
_LEAST_DEVIATION = 0.6

_log = logging.getLogger(__name__)


class TaughtCounterTask(Task[TaughtCounterConfig, Mapping[str, Tensor]]):
    """Copy k of a lesson learns from all photographs but those of fold k. The last learns from all, and is kept.

    A lesson is kept only while its copies count better than the starting model.
    """

    def __init__(self, inputs: Inputs[TaughtCounterConfig]) -> None:
        super().__init__(inputs)
        config, self._topics = self.config, syllabus.topics(inputs.train)
        self._start = cast(Any, inputs.start).load(ViewCounter, inputs.backbone_dir, with_backbone=False)
        widths = (self._start.feature_width, evidence.width(len(config.prompts)), config.lesson_units)
        self._scorers = [head.Scorers(config.folds + 1, *widths, name=f"lesson{n}") for n in range(len(self._topics))]
        self.groups = [Group(scorers, config.learning_rate) for scorers in self._scorers]
        self._regions = min(config.view_regions, self._start.num_patches)
        self._order = tf.function(self._order_of_one, autograph=False, jit_compile=config.xla)
        self._seen = tf.function(head.seen, autograph=False)
        self._reports, self._deviations = list[LessonReport](), list[float]()

    @classmethod
    def check(cls, inputs: Inputs[TaughtCounterConfig]) -> None:
        if not inputs.start:
            raise UsageError("lessons are added to a model. Give --init_from=counter.")
        if inputs.dev:
            raise UsageError("lessons are judged by cross-validation on all their photographs. Leave out --dev.")
        for records in inputs.train:
            ViewCounter.region_maker(inputs.config).check(records, {})

    def fill_cache(self, folder: Path) -> None:
        self._lessons = [
            Studied(folder / f"lesson{at}", topic, self.config.lesson_zoom or topic.zoom())
            for at, topic in enumerate(self._topics)
        ]
        for topic in self._topics:
            if any(lesson["key"] == topic.key for lesson in _lessons_of(self._start)):
                _log.warning(
                    'A lesson on "%s" from these photographs alone may replace the earlier one.', topic.subject
                )
        studied_views.study(self._start, self.inputs.train, self._lessons, self.config.wanted_precision)
        for lesson, scorers in zip(self._lessons, self._scorers, strict=True):
            some = slice(None, None, -(-len(lesson.topic.examples) * lesson.zoom**2 // _VIEWS_FOR_MEANS))
            arrays = (np.concatenate(lesson.arrays[name][some]) for name in head.Clues._fields)
            mean_count = np.mean([example.question.count for example in lesson.topic.examples])
            scorers.set_up(head.Clues(*arrays), float(mean_count) / lesson.zoom**2)

    def batches(self, first_step: int, part: BatchPart = WHOLE) -> tf.data.Dataset:
        config = self.config
        labels = [
            {
                "count": np.array([example.question.count for example in topic.examples], np.float32),
                "has_places": np.array([example.question.has_places for example in topic.examples]),
                "fold": topic.folds(config.folds),
            }
            for topic in self._topics
        ]

        def make(step: int) -> dict[str, np.ndarray]:
            batch = dict[str, np.ndarray]()
            for at, (lesson, own) in enumerate(zip(self._lessons, labels, strict=True)):
                size, total = max(config.batch_size // lesson.zoom**2, 2, part.count), len(own["count"])
                rows = [batching.shuffled_index(config.seed, total, step * size + row) for row in part.rows(size)]
                arrays = {name: lesson.arrays[name] for name in _BATCHED} | own
                batch |= {f"{at}/{name}": values[rows] for name, values in arrays.items()}
                batch[f"{at}/weight"] = np.full(len(rows), config.batch_size / size, np.float32)
            return batch

        return batching.dataset(range(first_step, config.max_steps), make)

    def losses(self, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        each = []
        for at, (topic, scorers) in enumerate(zip(self._topics, self._scorers, strict=True)):
            own = {name.partition("/")[2]: values for name, values in batch.items() if name.startswith(f"{at}/")}
            learns = tf.cast(tf.range(self.config.folds + 1)[:, None] != own["fold"], tf.float32)
            penalty = self.config.lesson_penalty * scorers.penalty()[:, None] / len(topic.examples)
            each.append(own["weight"] * tf.reduce_mean(learns * self._copies_losses(scorers, own) + penalty, axis=0))
        return {"loss": tf.concat(each, axis=0)}

    def _copies_losses(self, scorers: head.Scorers, batch: Mapping[str, Tensor]) -> Tensor:
        """Returns `(copies, photographs)`: the error in the count, and a logistic loss on each pick."""
        config, counts, copies = self.config, batch["count"], self.config.folds + 1
        views = {name: tf.reshape(batch[name], (-1, *batch[name].shape[2:])) for name in _BATCHED}
        logits = scorers(head.Clues(*(views[name] for name in head.Clues._fields)), tf.range(copies))
        boxes, objects, is_first, is_owned = (tf.concat([views[name]] * copies, axis=0) for name in _BATCHED[3:])
        # An object whose patches all have low logits would otherwise never be learned.
        favour = 100 * tf.cast(is_first, tf.float32)
        picks, chosen = head.order(tf.reshape(logits, tf.shape(objects)), boxes, self._regions, favour)
        at = tf.gather(chosen, picks["indices"], batch_dims=1)
        by_view = (picks["margins"], supervision.are_right(at, objects), tf.gather(is_owned, at, batch_dims=1))
        margins, is_right, is_owned = (tf.reshape(values, (copies, counts.shape[0], -1)) for values in by_view)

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
        if not any(np.any(scorers.bias.numpy()) for scorers in self._scorers):
            return {"score": -1.0}
        for at, lesson in enumerate(self._lessons):
            topic, folds = lesson.topic, lesson.topic.folds(self.config.folds)
            questions, photographs = [example.question for example in topic.examples], len(topic.photographs)
            counts, variances = np.transpose([self._count(at, row, fold) for row, fold in enumerate(folds)])
            before = np.array(lesson.arrays["before"])
            self._reports.append(LessonReport.of(topic.subject, photographs, questions, before, counts, folds))
            errors.append((counts - [question.count for question in questions]) ** 2)
            deviation = np.sqrt(np.mean(errors[-1] / variances)) * (1 + 2 / photographs)
            self._deviations.append(max(float(deviation), _LEAST_DEVIATION))
        rmse = float(np.sqrt(np.concatenate(errors).mean()))
        return {"score": float(np.mean([report.gain for report in self._reports])), "rmse": rmse}

    def _order_of_one(self, at: int, clues: head.Clues, boxes: Tensor, fold: Tensor) -> tuple[Any, Tensor]:
        return head.order(self._scorers[at](clues, fold[None])[0], boxes, self._regions)

    def _count(self, at: int, row: int, fold: int) -> tuple[int, float]:
        """Counts one example as the model will, with the copy that did not learn from it. Also gives its variance."""
        lesson = self._lessons[at]
        own = {name: np.array(lesson.arrays[name][row]) for name in _BATCHED}
        clues = head.Clues(*(own[name] for name in head.Clues._fields))
        picks, _ = self._order(at, clues, own["boxes"], tf.constant(fold, tf.int32))
        views = [self._seen(*pair, tf.ones(())) for pair in zip(picks["margins"], picks["boxes"], strict=True)]
        if lesson.zoom > 1:
            views.insert(0, views[0]._replace(count=tf.constant(0)))
        limits = self._start.limits(lesson.topic.examples[row].size, lesson.zoom, None)
        found = zooming.search(lambda state: views[int(state.views)], limits)
        return int(tf.size(found.scores)), float(tf.reduce_sum(head.variance(picks["presence"])))

    def save_model(self, path: Path) -> None:
        """The starting model's own lessons stay, unless a better one takes their place."""
        rows = {lesson["key"]: (lesson, self._start.scorers, at) for at, lesson in enumerate(_lessons_of(self._start))}
        scenes = {key: self._start.scenes.numpy()[at] for key, (*_, at) in rows.items()}
        for at, (studied, report) in enumerate(zip(self._lessons, self._reports, strict=False)):
            if report.is_kept:
                topic, own = studied.topic, np.array(studied.arrays["scene"])
                scenes[topic.key] = own.mean(axis=0) / np.linalg.norm(own.mean(axis=0))
                least = min(float((own @ scenes[topic.key]).min()) - _LIKENESS_MARGIN, _ALWAYS_ALIKE)
                lesson = Lesson(
                    key=topic.key,
                    subject=topic.subject,
                    zoom=studied.zoom,
                    deviation=self._deviations[at],
                    least_likeness=least,
                )
                rows[topic.key] = lesson, self._scorers[at], self.config.folds
        lessons = [lesson for lesson, *_ in rows.values()]
        taught = TaughtCounter(self.config, lessons, self.inputs.backbone_dir, with_backbone=False)
        for name, variable in ViewCounter.stored_weights(taught).items():
            variable.assign(self._everyday_weights[name])
        for name, variable in _by_last_name(taught.scorers).items() if rows else ():
            if name == "scenes":
                variable.assign(np.stack([scenes[key] for key in rows]))
            else:
                variable.assign(np.stack([_by_last_name(own)[name][at] for _, own, at in rows.values()]))
        reports = [vars(report) for report in self._reports] or None
        model_folder.save(taught, path, cast(Any, self.inputs.start).subjects(), reports)

    @functools.cached_property
    def _everyday_weights(self) -> dict[str, np.ndarray]:
        return {name: variable.numpy() for name, variable in ViewCounter.stored_weights(self._start).items()}


def _lessons_of(model: ViewCounter) -> list[Lesson]:
    return model.lessons if isinstance(model, TaughtCounter) else []


def _by_last_name(scorers: head.Scorers) -> dict[str, Any]:
    return {name.rpartition("/")[2]: variable for name, variable in named_weights(scorers).items()}
