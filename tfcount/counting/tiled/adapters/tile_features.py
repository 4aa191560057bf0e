"""Runs a counter's frozen part over the tiles that each lesson learns from."""

import dataclasses
import functools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfcount.counting.data import question_records
from tfcount.counting.evaluation.recorded_photographs import RecordedPhotographs
from tfcount.counting.tile_source import TileSource
from tfcount.counting.tiled import lesson_index, tiling
from tfcount.counting.tiled.adapters import lessons
from tfcount.counting.tiled.adapters.classes import ClassExamples
from tfcount.counting.tiled.model import TiledCounter
from tfcount.counting.tiled.tile_stages import TileStages
from tfcount.errors import ImageError, TfcountError
from tfcount.formats.examples import Question
from tfcount.formats.guides import Guides
from tfcount.io import paths
from tfcount.measures import box_matching
from tfcount.records.record_folder import RecordFolder

_MOSTLY = 0.4  # A tile shows an object if it shows this share of its box.


def rows(
    start: TiledCounter,
    folders: Sequence[RecordFolder],
    groups: Sequence[ClassExamples],
    zooms: Sequence[int],
    precision: str,
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yields what `cache.tables` takes: a table for each group, named by its index, with a row for each example.

    `features`, `evidence`, `prior`, `boxes` and `objects` go on with `(tiles, patches)`. So do `is_owned`, for the
    patches whose boxes have their centres in the tile's own cell, and `is_first`, for each object's best patch.
    `before` is the starting model's count. Each photograph is read once, and each of its tiles is encoded once.
    """
    stages, wanted = TileStages(start, precision), dict[tuple[int, int], list[Any]]()
    describe = tf.function(functools.partial(lessons.adapter_inputs, start.head), autograph=False)
    for at, group in enumerate(groups):
        for example in group.examples:
            wanted.setdefault(example.place, []).append((at, example))
    for number, folder in enumerate(folders):
        photographs = RecordedPhotographs(stages, paths.optional(folder.photographs or None), tiling.AUTO)
        for place, record in enumerate(question_records.read_all([folder], "Encoding tiles")):
            whole, source = stages.describe(record.regions.features), photographs.tiles_of(record)
            answer = photographs.about(record, whole, source)
            for at, example in wanted.get((number, place), ()):
                zoom, query = zooms[at], stages.kind_query(groups[at].reading.encode())
                cells, windows = tiling.even_parts(start.limits(example.size, zoom))
                if zoom > 1 and (not source or len(windows) < zoom**2):
                    raise TfcountError(f"{record.image}: it is too small to cut into tiles, or its record has no size.")
                tiles, corners = [], np.array(windows)
                for turn, (cell, window) in enumerate(zip(cells.numpy(), corners, strict=True)):
                    patches = _patches(stages, source, corners[turn:]) if source and zoom > 1 else whole
                    tiles.append(_tile(describe(patches, query), example.question, cell, window / (example.size * 2)))
                values = {name: [[tile[name] for tile in tiles]] for name in tiles[0]}
                before = answer(dataclasses.replace(example.question, guides=Guides())).count
                yield str(at), values | {"scene": [lesson_index.scene(whole)], "before": [before]}


def _patches(stages: TileStages, source: TileSource, windows: np.ndarray) -> Any:
    """Describes the first of the `windows`."""
    first, *later = map(tuple, windows.tolist())
    try:
        return stages.describe(source.features(first, stages.features, later))
    except ImageError as error:
        raise TfcountError(f"{error} These objects are small or many, so a lesson needs tiles.") from error


def _tile(found: tuple[Any, Any], question: Question, cell: np.ndarray, window: np.ndarray) -> dict[str, np.ndarray]:
    inputs, regions = found
    boxes, prior = regions["boxes"].numpy()[0], inputs.prior.numpy()[0]
    objects = box_matching.objects_shown(boxes, *_within(question, window))
    best_first = np.argsort(-prior, kind="stable")
    is_first = np.zeros(len(boxes), bool)
    is_first[best_first[np.unique(objects[best_first], return_index=True)[1]]] = True
    centres = window[:2] + (boxes[:, :2] + boxes[:, 2:]) / 2 * (window[2:] - window[:2])
    return {
        "features": inputs.features.numpy()[0].astype(np.float16),
        "evidence": inputs.evidence.numpy()[0],
        "prior": prior,
        "boxes": boxes,
        "objects": objects.astype(np.int32),
        "is_first": is_first & (objects != box_matching.NO_OBJECT),
        "is_owned": np.all((centres >= cell[:2]) & (centres <= cell[2:]), axis=1),
    }


def _within(question: Question, window: np.ndarray) -> tuple[list[Any], list[Any]]:
    """Returns the boxes and the points that a window shows, in 0-1 of it."""
    corner, extent = window[:2], window[2:] - window[:2]
    points = (np.reshape(question.points or (), (-1, 2)) - corner) / extent
    whole = (np.reshape(question.boxes or (), (-1, 4)) - np.tile(corner, 2)) / np.tile(extent, 2)
    boxes = np.clip(whole, 0, 1)
    shown, areas = (np.prod(own[:, 2:] - own[:, :2], axis=1) for own in (boxes, whole))
    return boxes[shown > _MOSTLY * areas].tolist(), points[np.all((points >= 0) & (points <= 1), axis=1)].tolist()
