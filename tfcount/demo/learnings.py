"""Which model the page counts with: the one that it was started with, or one that it has learned from that."""

import dataclasses
import re
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from tfcount.counting.lesson_reports import LessonReport
from tfcount.demo import downloads
from tfcount.demo.model_process import SLOW, AbandonedError, ModelProcess
from tfcount.demo.survey import MODELS, WORK, Learning, Survey
from tfcount.errors import TfcountError
from tfcount.saving import migrations


@dataclasses.dataclass(frozen=True)
class Start:
    """The model that `--model` names."""

    name: str
    fingerprint: str
    is_shipped: bool
    can_learn: bool
    takes_examples: bool


class Learnings:
    """Hold the survey's lock, but for `learn`. `unusable` says why a lesson's folder would not load."""

    def __init__(self, survey: Survey, start: Start, models: ModelProcess) -> None:
        self._survey, self.start, self._models, self.unusable = survey, start, models, dict[str, str]()

    @property
    def own(self) -> list[Learning]:
        """Those that began with this model, oldest first. A shipped model may have other weights by now."""
        name, fingerprint = self.start.name if self.start.is_shipped else None, self.start.fingerprint
        return [
            own
            for own in self._survey.settings.learnings
            if own.start == fingerprint or (own.shipped_start or migrations.SHIPPED_NAMES.get(own.start, "")) == name
        ]

    @property
    def chosen(self) -> Learning | None:
        return next((own for own in self.own if own.folder and own.folder == self._survey.settings.model), None)

    def fault(self, learning: Learning) -> str:
        return self.unusable.get(learning.folder, "") if self.path(learning).is_dir() else "its folder is gone"

    def path(self, learning: Learning) -> Path:
        return self._survey.folder.resolve() / MODELS / learning.folder

    @property
    def in_use(self) -> Learning | None:
        return chosen if (chosen := self.chosen) and not self.fault(chosen) else None

    @property
    def model(self) -> str:
        return str(self.path(in_use)) if (in_use := self.in_use) else self.start.name

    @property
    def model_id(self) -> str:
        parts = (in_use.start, in_use.folder) if (in_use := self.in_use) else (self.start.fingerprint,)
        return "+".join(filter(None, (*parts, self._models.precision)))

    def learn(self, goes_on: Callable[[str, float], bool]) -> None:
        """Starts from the model in use, which stays unless a lesson counts better."""
        survey = self._survey
        (survey.folder / WORK).mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=survey.folder / WORK, ignore_cleanup_errors=True) as name:
            work = Path(name).resolve()
            subjects, warnings = self._learn_into(work, goes_on)
            with survey.lock:
                if not goes_on("", 1):
                    raise AbandonedError
                folder = self._free_name() if any(report.is_kept for report in subjects) else ""
                shipped = self.start.name * self.start.is_shipped
                new = Learning(folder, self.start.fingerprint, subjects, warnings, shipped)
                if folder:
                    self.path(new).parent.mkdir(exist_ok=True)
                    shutil.move(work / "model", self.path(new))
                for report in subjects:
                    self._weigh_examples(report, warnings)
                earlier = [own for own in survey.settings.learnings if own.folder]
                survey.change(learnings=[*earlier, new], model=folder or survey.settings.model)

    def _learn_into(self, work: Path, goes_on: Callable[[str, float], bool]) -> tuple[list[LessonReport], list[str]]:
        survey, table = self._survey, work / downloads.LABELS
        with survey.lock:
            downloads.write_labels(table, survey.by_name(), lambda photograph: photograph.id)
            names = {photograph.id: photograph.name for photograph in survey.by_name()}
            arguments = {"images": survey.folder / "originals", "questions": table, "init_from": self.model}

        def with_names(message: str) -> str:
            return re.sub("[0-9a-f]{24}", lambda id: names.get(id[0], id[0]), message.replace(f"{table}: ", ""))

        self._models.end()  # The loaded models and the learner's would not fit side by side.
        try:
            subjects, warnings = self._models.call(
                SLOW, "learn", work, arguments | {"output": work / "model"}, goes_on=goes_on
            )
        except TfcountError as error:
            raise TfcountError(with_names(str(error))) from error
        finally:
            self._models.end()
        return subjects, list(map(with_names, warnings))

    def _weigh_examples(self, report: LessonReport, warnings: list[str]) -> None:
        """Examples decide what is counted, so those of all photographs give way to a lesson that counts better."""
        survey, question = self._survey, report.question
        counts = (own.counts[question] for own in survey.photographs.values() if question in own.counts)
        errors = [abs(own.row["count"] - own.number) for own in counts if own.is_checked and own.sketch.examples]
        if not (report.is_kept and question in survey.settings.examples):
            return
        if errors and (error := sum(errors) / len(errors)) <= report.error:
            warnings.append(f"Your examples were off by {error:.1f} on average, so they stay in use.")
        else:
            warnings.append("The lesson now counts in place of the examples that all photographs shared.")
            shared = {text: own for text, own in survey.settings.examples.items() if text != question}
            survey.settings = replace(survey.settings, examples=shared)

    def _free_name(self) -> str:
        """A number is never used twice, since counts remember their model by it."""
        names = [own.folder for own in self._survey.settings.learnings]
        names += [path.name for path in (self._survey.folder / MODELS).glob("*")]
        return str(1 + max((int(name) for name in names if name.isdecimal()), default=0))
