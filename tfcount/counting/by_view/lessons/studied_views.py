"""Runs the frozen part of a counter once over the views that each lesson learns from, and keeps what it gives."""

import dataclasses
import functools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tqdm import tqdm

from tfcount.counting import question_records
from tfcount.counting.by_view import supervision, zooming
from tfcount.counting.by_view.lessons import model
from tfcount.counting.by_view.lessons.syllabus import Topic
from tfcount.counting.by_view.model import ViewCounter
from tfcount.counting.by_view.view_stages import ViewStages
from tfcount.counting.closer_views import CloserViews
from tfcount.counting.evaluation.closer_looks import CloserLooks
from tfcount.counting.question_records import QuestionRecord
from tfcount.errors import ImageError, TfcountError
from tfcount.formats.examples import Question
from tfcount.io import paths, storage
from tfcount.records.record_folder import RecordFolder

_MOSTLY = 0.4  # A view shows an object if it shows this share of its box.


class Studied:
    """One topic's arrays, in files that are read by index. Each has a row for each example.

    `features`, `evidence`, `prior`, `boxes` and `objects` go on with `(views, patches)`. So do `is_owned`, for the
    patches whose boxes have their centres in the view's own cell, and `is_first`, for each object's best patch.
    `before` is the starting model's count.
    """

    def __init__(self, folder: Path, topic: Topic, zoom: int) -> None:
        self.topic, self.zoom, self.arrays, self._folder = topic, zoom, dict[str, np.ndarray](), folder

    def put(self, row: int, values: dict[str, Any]) -> None:
        for name, value in values.items():
            if name not in self.arrays:
                shape, dtype = (len(self.topic.examples), *np.shape(value)), np.asarray(value).dtype
                with storage.writing(self._folder):
                    self._folder.mkdir(parents=True, exist_ok=True)
                    with open(file := self._folder / name, "wb") as room:  # A full disk would kill a mapped write.
                        room.writelines(np.zeros(shape[1:], dtype).tobytes() for _ in range(shape[0]))
                self.arrays[name] = np.memmap(file, dtype, "r+", shape=shape)
            self.arrays[name][row] = value


def study(start: ViewCounter, folders: Sequence[RecordFolder], lessons: Sequence[Studied], precision: str) -> None:
    """Fills `lessons`. Each photograph is read once, and each of its views is encoded once."""
    stages = ViewStages(start, precision)
    clues = tf.function(functools.partial(model.clues, start), autograph=False)
    wanted = dict[tuple[int, int], list[tuple[Studied, int]]]()
    for lesson in lessons:
        for row, example in enumerate(lesson.topic.examples):
            wanted.setdefault(example.place, []).append((lesson, row))
    total = sum(folder.manifest["num_images"] for folder in folders)
    for place, record, looks in tqdm(_records(folders, stages), "Looking", total, unit="image", disable=None):
        whole = stages.describe(record.regions.features)
        closer = looks.views_of(record)
        answer = looks.about(record, whole, closer)
        for lesson, row in wanted.get(place, ()):
            example, query = lesson.topic.examples[row], stages.kind_query(lesson.topic.reading.encode())
            cells, windows = zooming.even_parts(start.limits(example.size, lesson.zoom, None))
            if lesson.zoom > 1 and (not closer or len(windows) < lesson.zoom**2):
                raise TfcountError(f"{record.image}: it is too small to cut into parts, or its record has no size.")
            views, corners = [], np.array(windows)
            for at, (cell, window) in enumerate(zip(cells.numpy(), corners, strict=True)):
                patches = _closer_patches(stages, closer, corners[at:]) if closer and lesson.zoom > 1 else whole
                views.append(_view(clues(patches, query), example.question, cell, window / (example.size * 2)))
            values = {name: np.stack([view[name] for view in views]) for name in views[0]}
            lesson.put(
                row, values | {"scene": model.scene(whole).numpy(), "before": answer(example.question.text).count}
            )


def _closer_patches(stages: ViewStages, closer: CloserViews, windows: np.ndarray) -> Any:
    """Describes the first of the `windows`."""
    first, *later = map(tuple, windows.tolist())
    try:
        return stages.describe(closer.features(first, stages.features, later))
    except ImageError as error:
        raise TfcountError(f"{error} These objects are small or many, so a lesson must look closer.") from error


def _records(
    folders: Sequence[RecordFolder], stages: ViewStages
) -> Iterator[tuple[tuple[int, int], QuestionRecord, CloserLooks]]:
    for number, folder in enumerate(folders):
        looks = CloserLooks(stages, paths.optional(folder.photographs or None), zooming.AUTO)
        yield from (((number, at), record, looks) for at, record in enumerate(question_records.read(folder)))
        looks.report()


def _view(found: tuple[Any, Any], question: Question, cell: np.ndarray, window: np.ndarray) -> dict[str, np.ndarray]:
    clues, regions = found
    boxes, prior = regions["boxes"].numpy()[0], clues.prior.numpy()[0]
    objects = supervision.objects_of(boxes, _within(question, window))
    best_first = np.argsort(-prior, kind="stable")
    is_first = np.zeros(len(boxes), bool)
    is_first[best_first[np.unique(objects[best_first], return_index=True)[1]]] = True
    centres = window[:2] + (boxes[:, :2] + boxes[:, 2:]) / 2 * (window[2:] - window[:2])
    return {
        "features": clues.features.numpy()[0].astype(np.float16),
        "evidence": clues.evidence.numpy()[0],
        "prior": prior,
        "boxes": boxes,
        "objects": objects.astype(np.int32),
        "is_first": is_first & (objects != supervision.NO_OBJECT),
        "is_owned": np.all((centres >= cell[:2]) & (centres <= cell[2:]), axis=1),
    }


def _within(question: Question, window: np.ndarray) -> Question:
    """Keeps the marks that a window shows, in 0-1 of it."""
    corner, extent = window[:2], window[2:] - window[:2]
    points = (np.reshape(question.points or (), (-1, 2)) - corner) / extent
    whole = (np.reshape(question.boxes or (), (-1, 4)) - np.tile(corner, 2)) / np.tile(extent, 2)
    boxes = np.clip(whole, 0, 1)
    shown, areas = (np.prod(own[:, 2:] - own[:, :2], axis=1) for own in (boxes, whole))
    return dataclasses.replace(
        question,
        boxes=tuple(map(tuple, boxes[shown > _MOSTLY * areas])),
        points=tuple(map(tuple, points[np.all((points >= 0) & (points <= 1), axis=1)])),
    )
