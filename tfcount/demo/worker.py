"""Does the page's slow work, one job at a time: counting, captioning and learning."""

import functools
import itertools
import logging
import re
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

import tfcount
from tfcount.counting.config import CounterConfig
from tfcount.counting.lesson_reports import LessonReport
from tfcount.demo import downloads
from tfcount.demo.learner import Learner
from tfcount.demo.survey import Count, Learning, Mark, Photograph, Survey
from tfcount.errors import ImageError, QuestionError, TfcountError, first_line
from tfcount.saving import migrations, model_folder
from tfcount.saving.model_folder import ModelFolder

_PER_BOX = ("boxes", "scores", "labels")

_log = logging.getLogger(__name__)


class _OvertakenError(Exception):
    """The count in hand is no longer wanted."""


class Worker(threading.Thread):
    """It works out what is left to do from the survey, so a restart goes on where the last run stopped.

    Attributes:
        doing: What the page says meanwhile, or "".
        part: The share of the photograph in hand that has been seen.
        problems: Why the "question", "counting", "learning" or "captioning" failed, until that is tried again.
    """

    def __init__(
        self, survey: Survey, model: str, captioner: str, backbone_dir: Path | None, precision: str | None = None
    ) -> None:
        super().__init__(name="tfcount-demo", daemon=True)
        self._survey, self._start, self._captioner, self._backbone_dir = survey, model, captioner, backbone_dir
        self._precision = precision
        folder = ModelFolder.open(model, CounterConfig)
        self._start_id, self.can_learn = folder.fingerprint(), folder.config.is_tiled
        self._shipped_start = model if model in model_folder.SHIPPED else ""
        self.doing, self.part, self.problems = "", 0.0, dict[str, str]()
        self.is_learning, self.to_caption, self._is_stopping = False, "", False
        self._learner: Learner | None = None
        self._loaded = dict[str, tuple[str, Any]]()

    @property
    def learning(self) -> Learning | None:
        """The survey's, unless that began with another model. A shipped model may have other weights by now."""
        found = self._survey.learning
        shipped = found and (found.shipped_start or migrations.SHIPPED_NAMES.get(found.start))
        return found if found and (shipped == self._shipped_start or found.start == self._start_id) else None

    @property
    def model(self) -> str:
        return str(self._survey.folder.resolve() / "models" / self.learning.folder) if self.learning else self._start

    @property
    def model_id(self) -> str:
        parts = (self.learning.start, self.learning.folder) if self.learning else (self._start_id,)
        return "+".join(filter(None, (*parts, self._precision)))

    def is_waiting(self, photograph: Photograph) -> bool:
        """Says whether it is still to be counted. A person's count is never replaced."""
        count = photograph.counts.get(self._survey.question)
        is_current = count is not None and (count.is_checked or count.model == self.model_id)
        is_stuck = not self._survey.question or self.problems.keys() & {"question", "counting"}
        return not (photograph.error or is_current or is_stuck)

    def stop(self) -> None:
        with self._survey.lock:
            self._is_stopping = True
            if self._learner:
                self._learner.kill()
            self._survey.announce()
        self.join(timeout=5)

    def run(self) -> None:
        while True:
            with self._survey.lock:
                while not self._is_stopping and not (job := self._next()):
                    self._say("")
                    self._survey.lock.wait()
                if self._is_stopping or not job:
                    return
            try:
                job[1]()
            except _OvertakenError:
                pass
            except Exception as error:  # The page must go on, and say why.
                if not isinstance(error, TfcountError):
                    _log.error("%s failed: %r", job[0].capitalize(), error)
                self.problems[job[0]] = str(error) if isinstance(error, TfcountError) else first_line(error)
            self._survey.announce()

    def _next(self) -> tuple[str, Callable[[], None]] | None:
        survey = self._survey
        wanted = survey.photographs.get(self.to_caption)
        if wanted and not (wanted.caption or wanted.error or "captioning" in self.problems):
            return "captioning", functools.partial(self._caption, wanted)
        if self.is_learning:
            return "learning", self._learn
        waiting = next(filter(self.is_waiting, survey.by_name()), None)
        return (
            ("counting", functools.partial(self._count, waiting, survey.question, self.model_id)) if waiting else None
        )

    def _say(self, doing: str, part: float = 0.0) -> None:
        if (doing, part) != (self.doing, self.part):
            self.doing, self.part = doing, part
            self._survey.announce()

    def _load(self, role: str, model: str) -> Any:
        if self._loaded.get(role, ("",))[0] != model:
            self._say(f"Loading the {role}. The first time, its backbone is downloaded, which may take minutes.")
            self._loaded.pop(role, None)
            backbone_dir = self._backbone_dir if role == "counter" else None
            self._loaded[role] = model, tfcount.load(model, backbone_dir=backbone_dir, precision=self._precision)
        return self._loaded[role][1]

    def _count(self, photograph: Photograph, question: str, model_id: str) -> None:
        survey, counter = self._survey, self._load("counter", self.model)

        def on_progress(done: int, total: int) -> None:
            if self._is_stopping or survey.question != question:
                raise _OvertakenError
            self._say(f"Counting in {photograph.name}", done / total)

        on_progress(0, 1)
        try:
            result = counter.count(survey.file(photograph), question, on_progress=on_progress)
            labels = result.labels or itertools.repeat(result.subject)
            marks = [Mark(tuple(box), *rest) for box, *rest in zip(result.boxes, labels, result.scores, strict=False)]
            row = {name: value for name, value in result.to_dict().items() if name not in _PER_BOX}
            count = Count(model_id, row, str(result), marks)
        except ImageError as error:
            count = Count(model_id, {"error": str(error)})
        except QuestionError as error:
            with survey.lock:
                if survey.question == question:
                    self.problems["question"] = str(error)
            return
        with survey.lock:  # Meanwhile it may have been removed, or an earlier count of it corrected.
            now = survey.photographs.get(photograph.id)
            if now and not (question in now.counts and now.counts[question].is_checked):
                survey.put_count(now, question, count)

    def _caption(self, photograph: Photograph) -> None:
        captioner = self._load("captioner", self._captioner)
        self._say(f"Describing {photograph.name}")
        caption = captioner.caption(self._survey.file(photograph)).to_dict()
        with self._survey.lock:
            if now := self._survey.photographs.get(photograph.id):
                self._survey.put(msgspec.structs.replace(now, caption=caption))

    def _learn(self) -> None:
        """Always from the first model, so that the figures for "before" are of one that saw none of these labels."""
        survey = self._survey
        self._say("Learning from your corrections. This takes a few minutes.")
        try:
            names = (str(number) for number in itertools.count(1))
            output = next(path for name in names if not (path := survey.folder / "models" / name).exists())
            with tempfile.TemporaryDirectory(prefix="tfcount-") as work:
                subjects, warnings = self._run_learn(Path(work), output)
            with survey.lock:
                survey.learning = Learning(output.name, self._start_id, subjects, warnings, self._shipped_start)
                survey.save()
        finally:
            self.is_learning = False

    def _run_learn(self, work: Path, output: Path) -> tuple[list[LessonReport], list[str]]:
        survey, table = self._survey, work / downloads.LABELS
        arguments = {"images": survey.folder / "originals", "questions": table, "output": output}
        settings = {"init_from": self._start, "backbone_dir": self._backbone_dir, "precision": self._precision}
        with survey.lock:
            downloads.write_labels(table, survey.by_name(), lambda photograph: photograph.id)
            if self._is_stopping:
                raise _OvertakenError
            names = {photograph.id: photograph.name for photograph in survey.by_name()}
            learner = self._learner = Learner(work, arguments | settings)

        def with_names(message: str) -> str:
            return re.sub("[0-9a-f]{24}", lambda id: names.get(id[0], id[0]), message.replace(f"{table}: ", ""))

        try:
            subjects, warnings = learner.result()
        except TfcountError as error:
            raise TfcountError(with_names(str(error))) from error
        return subjects, list(map(with_names, warnings))
