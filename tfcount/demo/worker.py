"""Does the page's slow work, one job at a time: counting, captioning and learning."""

import functools
import logging
import threading
from collections.abc import Callable

from msgspec.structs import replace

from tfcount.demo.corrections import Count
from tfcount.demo.learnings import Learnings
from tfcount.demo.model_process import SLOW, AbandonedError, ModelProcess
from tfcount.demo.survey import Survey, SurveyPhotograph
from tfcount.demo.teacher import Teacher
from tfcount.errors import ImageError, QuestionError, TfcountError, first_line

_log = logging.getLogger(__name__)


class Worker(threading.Thread):
    """It works out what is left to do from the survey, so a restart goes on where the last run stopped.

    Attributes:
        doing: What the page says meanwhile, or "".
        part: The share of the job in hand that is done.
        problems: Why the "question", "counting", "learning" or "captioning" failed, until that is tried again.
        to_caption: Photographs' ids, in the order wanted.
    """

    def __init__(self, survey: Survey, models: ModelProcess, model: str, captioner: str) -> None:
        super().__init__(name="tfcount-demo", daemon=True)
        self._survey, self.models, self._captioner = survey, models, captioner
        self.learnings = Learnings(survey, models.call(SLOW, "describe", model), models)
        self.teacher = Teacher(survey, models, model)
        self.doing, self.part, self.problems, self.to_caption = "", 0.0, dict[str, str](), list[str]()
        self._job, self._is_stopping = "", False

    def is_waiting(self, photograph: SurveyPhotograph, model_id: str) -> bool:
        """Says whether it is still to be counted. What a person has begun on is counted again only for their sketch."""
        question = self._survey.settings.question
        count, sketch = photograph.counts.get(question), self._survey.sketch(photograph, question)
        if photograph.error or not (question or sketch.examples) or self.problems.keys() & {"question", "counting"}:
            return False
        if count is None or count.confirmed:
            return count is None
        if count.live_edits:
            return count.sketch.own != sketch.own
        return (count.model, count.sketch) != (model_id, sketch)

    def cancel_learning(self) -> None:
        with self._survey.lock:
            self._survey.change(is_learning=False)
            if self._job == "learning":
                self.models.end()

    def start(self) -> None:
        super().start()
        if self.learnings.start.takes_examples:
            self.teacher.start()

    def stop(self) -> None:
        with self._survey.lock:
            self._is_stopping = self.teacher.is_stopping = True
            self._survey.announce()
        self.models.end(for_good=True)
        self.join(timeout=5)

    def run(self) -> None:
        while True:
            with self._survey.lock:
                while not self._is_stopping and not (job := self._next()):
                    self._job = ""
                    self._say("")
                    self._survey.lock.wait()
                if self._is_stopping or not job:
                    return
                self._job = job[0]
            try:
                job[1]()
            except AbandonedError:
                pass
            except Exception as error:  # The page must go on, and say why.
                if not isinstance(error, TfcountError):
                    _log.error("%s failed: %r", job[0].capitalize(), error)
                self.problems[job[0]] = str(error) if isinstance(error, TfcountError) else first_line(error)
            self._survey.announce()

    def _next(self) -> tuple[str, Callable[[], None]] | None:
        """Whatever the photograph in view needs comes first."""
        survey, in_view, model_id = self._survey, self.teacher.in_view, self.learnings.model_id
        if survey.settings.is_learning and "learning" not in self.problems:
            return "learning", self._learn
        jobs = [(own, "counting", self._count) for own in survey.by_name() if self.is_waiting(own, model_id)]
        wanted = (survey.photographs.get(id) for id in self.to_caption if "captioning" not in self.problems)
        jobs += [(own, "captioning", self._caption) for own in wanted if own and not (own.caption or own.error)]
        if not jobs:
            return None
        photograph, name, work = min(jobs, key=lambda job: job[0].id != in_view)
        return name, functools.partial(work, photograph)

    def _say(self, doing: str, part: float = 0.0) -> None:
        if (doing, part := round(part, 2)) != (self.doing, self.part):
            self.doing, self.part = doing, part
            self._survey.announce()

    def _count(self, photograph: SurveyPhotograph) -> None:
        survey, learnings = self._survey, self.learnings
        with survey.lock:
            question, model, model_id = survey.settings.question, learnings.model, learnings.model_id
            sketch, in_use = survey.sketch(photograph, question), learnings.in_use
            source = survey.file(survey.photographs[sketch.source]) if sketch.source in survey.photographs else None

        def goes_on(stage: str, share: float) -> bool:
            with survey.lock:
                self._say(stage or f"Counting in {photograph.name}", share)
                is_own = self.teacher.in_view == photograph.id
                survey.lock.wait_for(lambda: is_own or self._is_stopping or not self.teacher.is_busy)
                now, shown = survey.photographs.get(photograph.id), survey.photographs.get(self.teacher.in_view)
                if shown and not is_own and self.is_waiting(shown, model_id):
                    return False
                is_same = now and (survey.settings.question, survey.sketch(now, question)) == (question, sketch)
                return bool(is_same) and not survey.settings.is_learning

        try:
            self._say(f"Counting in {photograph.name}")
            arguments = (model, survey.file(photograph), question, sketch, source)
            count = replace(self.models.call(SLOW, "count", *arguments, goes_on=goes_on), model=model_id)
        except (ImageError, QuestionError) as error:
            if isinstance(error, QuestionError) and not sketch.examples:  # Any other photograph would fail too.
                if survey.settings.question == question:
                    self.problems["question"] = str(error)
                return
            count = Count(model_id, {"error": str(error)}, sketch=sketch)
        except TfcountError as error:
            if not (in_use and str(error).startswith(model)):
                raise
            learnings.unusable[in_use.folder] = str(error)
            return
        with survey.lock:  # Meanwhile it may have been removed, or an earlier count of it corrected.
            now = survey.photographs.get(photograph.id)
            if now and survey.settings.question == question and self.is_waiting(now, learnings.model_id):
                earlier = now.counts.get(question)
                survey.put_count(now, question, count.with_edits_of(earlier) if earlier else count)

    def _caption(self, photograph: SurveyPhotograph) -> None:
        def goes_on(stage: str, share: float) -> bool:
            self._say(stage or f"Describing {photograph.name}")
            return True

        goes_on("", 0)
        caption = self.models.call(SLOW, "caption", self._captioner, self._survey.file(photograph), goes_on=goes_on)
        with self._survey.lock:
            if now := self._survey.photographs.get(photograph.id):
                self._survey.put(replace(now, caption=caption))

    def _learn(self) -> None:
        def goes_on(stage: str, share: float) -> bool:
            self._say(stage or self.doing, share)
            return self._survey.settings.is_learning

        try:
            goes_on("Getting ready", 0)
            self.learnings.learn(goes_on)
        finally:
            with self._survey.lock:
                self.teacher.forget()
                if not self._is_stopping:  # Or else the next start says that it was cut short.
                    self._survey.change(is_learning=False)
