"""Says what learning one subject achieved, on photographs that it did not learn from."""

import dataclasses
from collections.abc import Sequence
from typing import Self

import numpy as np

from tfcount.formats.examples import Question
from tfcount.measures import count_errors
from tfcount.wording import quantity

_ENOUGH_PHOTOGRAPHS = 10


@dataclasses.dataclass(frozen=True)
class LessonReport:
    """What `learn` found for one subject. Each photograph was counted by a copy that had not learned from it.

    Attributes:
        question: One of the questions that were labelled. The lesson answers those that mean the same.
        photographs: How many the figures rest on.
        before: The starting model's `absolute_error`, `relative_error` and `accuracy`, the last two in percent.
        after: The same with the lesson.
        guess: The same for always answering the other photographs' median.
        is_kept: Whether the lesson has the lower absolute error. If not, the subject is counted as before.
        has_marks: Whether any object had a box or a point.
        held_out: Each photograph's count by what is kept, under a digest of it. When the model learns again, these
            stand for "before", which its counts of photographs that it has learned from would flatter.
    """

    subject: str
    question: str
    photographs: int
    before: dict[str, float]
    after: dict[str, float]
    guess: dict[str, float]
    is_kept: bool
    has_marks: bool
    held_out: dict[str, int] = dataclasses.field(default_factory=dict, repr=False)

    @classmethod
    def of(
        cls,
        subject: str,
        photographs: int,
        questions: Sequence[Question],
        before: np.ndarray,
        after: np.ndarray,
        folds: np.ndarray,
        digests: Sequence[str],
    ) -> Self:
        true = np.array([question.count for question in questions])
        medians = {fold: round(float(np.median(true[folds != fold]))) for fold in set(folds)}
        figures = [_figures(counts, true) for counts in (before, after, np.array([medians[fold] for fold in folds]))]
        is_kept = figures[1]["absolute_error"] < figures[0]["absolute_error"]
        has_marks = any(question.count and question.has_places for question in questions)
        held_out = dict(zip(digests, map(int, after if is_kept else before), strict=True))
        of_before, of_after, of_guess = figures
        return cls(subject, questions[0].text, photographs, of_before, of_after, of_guess, is_kept, has_marks, held_out)

    def with_counts(self, counts: np.ndarray, true: np.ndarray, digests: Sequence[str]) -> Self:
        """Returns the report of another lesson, which gave these counts."""
        after = _figures(counts, true)
        is_kept = after["absolute_error"] < self.before["absolute_error"]
        held_out = dict(zip(digests, map(int, counts), strict=True)) if is_kept else self.held_out
        return dataclasses.replace(self, after=after, is_kept=is_kept, held_out=held_out)

    @property
    def error(self) -> float:
        """The mean absolute error of what is kept."""
        return (self.after if self.is_kept else self.before)["absolute_error"]

    @property
    def gain(self) -> float:
        """What the lesson takes off the error, in percent."""
        return 100 * (1 - self.error / self.before["absolute_error"]) if self.is_kept else 0.0

    def __str__(self) -> str:
        outcome = "learned" if self.is_kept else "left as it was, since learning did not count better"
        lines = [f'"{self.question}": {outcome}. Checked on {quantity(self.photographs, "photograph")}:']
        for name, own in (("before", self.before), ("after", self.after), ("a constant guess", self.guess)):
            error, share = own["absolute_error"], own["relative_error"]
            lines.append(f"  {name:<17} off by {error:.1f} on average ({share:.0f}%), exact in {own['accuracy']:.0f}%")
        if self.photographs < _ENOUGH_PHOTOGRAPHS:
            lines.append("  So few photographs give only rough figures. 10 to 30 are better.")
        if self.error >= self.guess["absolute_error"] and self.error:
            lines.append("  A constant guess does as well here, so look at the drawings before you rely on it.")
        elif self.is_kept and not self.has_marks:
            lines.append("  From counts alone, a number can be right for the wrong objects. Look at the drawings.")
        return "\n".join(lines)


def _figures(counts: np.ndarray, true: np.ndarray) -> dict[str, float]:
    pair = counts.astype(int).tolist(), true.tolist()
    return {
        "absolute_error": count_errors.absolute_error(*pair),
        "relative_error": count_errors.relative_error(*pair) or 0.0,
        "accuracy": count_errors.accuracy(*pair),
    }
