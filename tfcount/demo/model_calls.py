"""All that the page asks of its models. It runs in the `ModelProcess`, and each call's last argument takes progress."""

import contextlib
import functools
import itertools
import logging.handlers
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

import tfcount
from tfcount.counting.config import CounterConfig
from tfcount.counting.counter import Counter
from tfcount.counting.inference import LoadedCounter
from tfcount.counting.lesson_reports import LessonReport
from tfcount.counting.tile_source import TileSource
from tfcount.counting.tiled.matching.look_alikes import Judged, LookAlikes
from tfcount.counting.tiled.model import TiledCounter
from tfcount.counting.tiled.tile_stages import TileStages
from tfcount.demo.corrections import Count, Edit, Mark, Sketch
from tfcount.demo.learnings import Start
from tfcount.demo.teacher import PHOTOGRAPHS_KEPT
from tfcount.images.photograph import Photograph
from tfcount.saving import model_folder
from tfcount.saving.model_folder import ModelFolder
from tfcount.text import whole_question

Progress = Callable[[str, float], object]  # Takes a stage, or "" for the call's own, and the share that is done.

_PER_BOX = ("boxes", "scores", "labels")
_LOADING = "Loading the {}. The first time, its backbone is downloaded, which may take minutes."


class ModelCalls:
    def __init__(self, backbone_dir: Path | None, precision: str | None) -> None:
        self._backbone_dir, self._precision = backbone_dir, precision
        self._loaded, self._look_alikes = dict[str, tuple[str, Any]](), dict[Any, LookAlikes]()
        self._matching = functools.lru_cache(1)(self._load_for_matching)

    def describe(self, model: str, progress: Progress) -> Start:
        folder, is_shipped = ModelFolder.open(model, CounterConfig), model in model_folder.SHIPPED
        takes = (folder.config.is_tiled, bool(folder.arguments.get("matcher")))
        return Start(model, folder.fingerprint(), is_shipped, *takes)

    def read(self, questions: Sequence[str], progress: Progress) -> dict[str, list[str]]:
        return whole_question.parse_all(questions)

    def count(
        self, model: str, file: Path, question: str, sketch: Sketch, source: Path | None, progress: Progress
    ) -> Count:
        counter = self._load("counter", model, progress)
        guides = {"examples": sketch.examples, "examples_from": source, "zone": sketch.zone}
        result = counter.count(file, question or None, **guides, on_progress=lambda done, of: progress("", done / of))
        labels = result.labels or itertools.repeat(result.subject)
        marks = (Mark(tuple(box), *rest) for box, *rest in zip(result.boxes, labels, result.scores, strict=False))
        row = {name: value for name, value in result.to_dict().items() if name not in _PER_BOX}
        classes = whole_question.class_names(result.question) if result.labels is not None else {}
        return Count(model, row, tuple(marks), classes, sketch, tuple(map(tuple, result.__dict__["_zone"])))

    def caption(self, model: str, file: Path, progress: Progress) -> dict[str, Any]:
        return dict(self._load("captioner", model, progress).caption(file).to_dict())

    def prepare(self, model: str, file: Path, count: Count, progress: Progress) -> None:
        """Keeps the photograph's tiles, so that `follow` is quick."""
        self._kept(model, file, count, progress)

    def follow(self, model: str, file: Path, count: Count, edit: Edit, progress: Progress) -> Edit:
        """Returns the edit with the look-alikes that it adds or removes."""
        label = next(filter(None, (edit.adds, edit.removes))).label
        edits = count.live_edits[: count.live_edits.index(edit) + 1]
        own = [mark for mark in count.kept if mark.label == label]
        added = [e.adds.box for e in edits if e.adds in own and e.adds]
        removed = [e.removes.box for e in edits if e.removes and e.removes.score and e.removes.label == label]
        # An example stands among the model's boxes, a little moved, and is a person's own all the same.
        examples = _boxes(count.sketch.own.examples)
        drawn = [mark.box for mark in own if np.any(np.all(np.abs(examples - mark.box) < 1, axis=1))]
        found = sorted(((mark.score, mark.box) for mark in own if mark.score and mark.box not in drawn), reverse=True)
        lists = (drawn + added, removed, [box for _, box in found], [mark.box for mark in count.marks])
        judged = Judged(*map(_boxes, lists))
        if count.is_taken_back(edit) or not count.marks:
            return edit.alone
        kept = self._kept(model, file, count, progress)
        if edit.adds and edit.adds.box in added:
            boxes, scores = (values.astype(float) for values in kept.of_added(judged))
            pairs = zip(boxes.round(2).tolist(), scores.round(4).tolist(), strict=True)
            return replace(edit.alone, also_adds=tuple(Mark(tuple(box), label, score) for box, score in pairs))
        if edit.removes and edit.removes.score:
            return replace(edit.alone, also_removes=tuple(map(tuple, kept.of_removed(judged).tolist())))
        return edit.alone

    def learn(self, work: Path, arguments: dict[str, Any], progress: Progress) -> tuple[list[LessonReport], list[str]]:
        """Returns each subject's report, and the warnings. Temporary files go into `work`, which the caller removes."""
        tempfile.tempdir = str(work)
        with _warnings() as records:
            settings: Any = {"backbone_dir": self._backbone_dir, "precision": self._precision, "on_progress": progress}
            return tfcount.learn(**arguments, **settings).subjects, [record.getMessage() for record in records]

    def _load(self, role: str, model: str, progress: Progress) -> Any:
        if self._loaded.get(role, ("",))[0] != model:
            progress(_LOADING.format(role), 0)
            self._loaded.pop(role, None)
            if role == "counter":
                loaded = ModelFolder.open(model, CounterConfig).load(Counter, self._backbone_dir)
                self._loaded[role] = model, LoadedCounter(loaded, is_short_lived=True, precision=self._precision)
            else:
                self._loaded[role] = model, tfcount.load(model, precision=self._precision)
            progress("", 0)
        return self._loaded[role][1]

    def _load_for_matching(self, model: str) -> TileStages:
        """Is apart from the counter, which another thread may be using."""
        loaded = ModelFolder.open(model, CounterConfig).load(TiledCounter, self._backbone_dir, with_backbone=False)
        return TileStages(loaded, self._precision)

    def _kept(self, model: str, file: Path, count: Count, progress: Progress) -> LookAlikes:
        key = (file, count.found, count.sketch.zone)
        if not (kept := self._look_alikes.pop(key, None)):
            size = (photograph := Photograph.read(file)).size
            source = TileSource(size, lambda: photograph, on_progress=lambda done, of: progress("", done / of))
            boxes, zone = _boxes([mark.box for mark in count.marks]), np.reshape(count.zone, (-1, 2))
            kept = LookAlikes(self._matching(model), source, boxes, zone)
        self._look_alikes = dict([*self._look_alikes.items(), (key, kept)][-PHOTOGRAPHS_KEPT:])
        return kept


def _boxes(boxes: Sequence[Sequence[float]]) -> np.ndarray:
    return np.reshape(np.array(boxes, float), (-1, 4))


@contextlib.contextmanager
def _warnings() -> Iterator[list[logging.LogRecord]]:
    logging.getLogger("tfcount").addHandler(handler := logging.handlers.BufferingHandler(sys.maxsize))
    try:
        yield handler.buffer
    finally:
        logging.getLogger("tfcount").removeHandler(handler)
