"""Looks for the look-alikes of each correction, ahead of all the page's other work."""

import collections
import threading
from typing import Any

from tfcount.demo.corrections import Count, Edit
from tfcount.demo.model_process import QUICK, AbandonedError, ModelProcess
from tfcount.demo.survey import Survey, SurveyPhotograph
from tfcount.errors import TfcountError

PHOTOGRAPHS_KEPT = 3


class Teacher(threading.Thread):
    """While it has no correction to follow, it encodes the photograph `in_view`, so that the first is quick too.

    Attributes:
        problem: Why the last correction was not followed, or "".
    """

    def __init__(self, survey: Survey, models: ModelProcess, model: str) -> None:
        super().__init__(name="tfcount-teacher", daemon=True)
        self._survey, self._models, self._model = survey, models, model
        self.in_view, self.problem, self.is_busy, self.is_stopping = "", "", False, False
        self._prepared = collections.deque[Any](maxlen=PHOTOGRAPHS_KEPT)

    def run(self) -> None:
        survey = self._survey
        while True:
            with survey.lock:
                while not self.is_stopping and not (job := self._next()):
                    if self.is_busy:
                        self.is_busy = False
                        survey.lock.notify_all()
                    survey.lock.wait()
                if self.is_stopping or not job:
                    return
                self.is_busy = True
            try:
                self._do(*job)
            except AbandonedError:
                continue
            except TfcountError as error:  # As on a full disk. It is tried again at the next change.
                with survey.lock:
                    self.problem, self.is_busy = str(error), False
                    survey.announce()
                    survey.lock.wait()

    def forget(self) -> None:
        """Is for when the models' process has ended."""
        self._prepared.clear()

    def _next(self) -> tuple[SurveyPhotograph, str, Count, Edit | None] | None:
        survey, question = self._survey, self._survey.settings.question
        if survey.settings.is_learning:
            return None
        for photograph in survey.photographs.values():
            count = photograph.counts.get(question)
            if count and (edit := next((own for own in count.live_edits if own.is_pending), None)):
                return photograph, question, count, edit
        shown = survey.photographs.get(self.in_view)
        count = shown.counts.get(question) if shown else None
        if shown and count and count.found and not count.is_checked and _key(shown, count) not in self._prepared:
            return shown, question, count, None
        return None

    def _do(self, photograph: SurveyPhotograph, question: str, count: Count, edit: Edit | None) -> None:
        survey, arguments = self._survey, (self._model, self._survey.file(photograph), count)

        def goes_on(stage: str, share: float) -> bool:
            return bool(edit) or self.in_view == photograph.id

        try:
            name, more = ("follow", [edit]) if edit else ("prepare", [])
            followed, self.problem = self._models.call(QUICK, name, *arguments, *more, goes_on=goes_on), ""
        except TfcountError as error:
            followed, self.problem = edit and edit.alone, str(error)
        if _key(photograph, count) not in self._prepared:
            self._prepared.append(_key(photograph, count))
        with survey.lock:
            now = (own := survey.photographs.get(photograph.id)) and own.counts.get(question)
            # After a change meanwhile, such as a click on one of the look-alikes, it is worked out again.
            if own and now and followed and now == count:
                survey.put_count(own, question, now.with_edit(followed))


def _key(photograph: SurveyPhotograph, count: Count) -> tuple[Any, ...]:
    return photograph.id, count.found, count.sketch.zone
