"""Turns how each question went into a counter's scores and analyses. docs/reference/scores.md lists them."""

import collections
import dataclasses
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tfcount.measures import box_matching, count_errors, statistics, vqa_accuracy

UNSEEN = "unseen"

_COUNT_BINS = ((0, 0), (1, 1), (2, 2), (3, 3), (4, 4), (5, 7), (8, 11), (12, None))
_FREQUENCY_BINS = 5
_HIGH_COUNT = 5  # Where the paper divides UpDown's answers


@dataclasses.dataclass(frozen=True)
class Outcome:
    """How one question went. `predicted` is None if it got no count, and `matched` if there are no boxes to compare.

    `said` is the answer as written, where that is not just `predicted`.
    """

    true: int
    predicted: int | None
    is_qualified: bool = False
    answers: Sequence[str] = ()
    matched: int | None = None
    image: str = ""
    said: str | None = None

    @property
    def answer(self) -> str:
        return self.said if self.said is not None else "" if self.predicted is None else str(self.predicted)


def score(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    """A figure that no question contributes to is None."""
    boxed = [(o.matched, o.predicted or 0, o.true) for o in outcomes if o.matched is not None and o.true]
    box_scores = box_matching.precision_recall_f1(*map(sum, zip(*boxed, strict=True))) if boxed else (None,) * 3
    by_count = {}
    for low, high in _COUNT_BINS:
        name = f"{low}+" if high is None else str(low) if low == high else f"{low}-{high}"
        by_count[name] = _group([o for o in outcomes if low <= o.true and (high is None or o.true <= high)])
    return {
        **_group(outcomes),
        "intervals": _intervals(outcomes),
        "unanswered": sum(o.predicted is None for o in outcomes),
        **dict(zip(("box_precision", "box_recall", "box_f1"), box_scores, strict=True)),
        "plain": _group([o for o in outcomes if not o.is_qualified]),
        "qualified": _group([o for o in outcomes if o.is_qualified]),
        "by_count": by_count,
    }


def by_qualifier(outcomes: Sequence[Outcome], members: Mapping[str, Sequence[bool]]) -> dict[str, Any]:
    """`members` says, for each kind of qualifier, which questions have one."""
    return {name: _group(list(itertools.compress(outcomes, has_it))) for name, has_it in members.items()}


def by_subject_frequency(outcomes: Sequence[Outcome], frequencies: Sequence[int]) -> dict[str, Any]:
    """Figure 5's bins, "1" to "5" and "unseen", given how often training asked about each question's subject."""
    groups = {}
    for name, members in {**frequency_bins(frequencies), UNSEEN: {0}}.items():
        own = [outcome for outcome, frequency in zip(outcomes, frequencies, strict=True) if frequency in members]
        groups[name] = {**_group(own), "times_trained": [min(members), max(members)] if members else None}
    return groups


def times_trained(group: Mapping[str, Any]) -> str:
    """A name for one of those bins."""
    low, high = group["times_trained"] or (None, None)
    return "-" if low is None else UNSEEN if not low else f"seen {low}x" if low == high else f"seen {low}-{high}x"


def frequency_bins(frequencies: Sequence[int]) -> dict[str, set[int]]:
    """The frequencies above 0, highest first, in bins of about equally many questions. Equal ones share a bin."""
    waiting, bins = sorted(collections.Counter(filter(None, frequencies)).items()), {}
    for number in range(_FREQUENCY_BINS):
        members, size, bins_left = set[int](), 0, _FREQUENCY_BINS - number
        target = sum(questions for _, questions in waiting) / bins_left
        while waiting and (not members or (len(waiting) >= bins_left and size + waiting[-1][1] / 2 <= target)):
            frequency, questions = waiting.pop()
            members.add(frequency)
            size += questions
        bins[str(number + 1)] = members
    return bins


def ordinality(count_logits: np.ndarray) -> dict[str, Any]:
    """Figure 12, from each question's logits `(questions, counts)`.

    Returns:
        mean_probabilities: By the count answered, the mean probability of every count.
        gap_below_5, gap_from_5: For answers in that range, the share whose second choice is within 1, 2, ... of it.
    """
    odds = np.exp(count_logits.astype(np.float64) - count_logits.max(axis=1, keepdims=True))
    probabilities = odds / odds.sum(axis=1, keepdims=True)
    first, second = np.argsort(-count_logits, axis=1, kind="stable")[:, :2].T

    def cumulative(gaps: np.ndarray) -> list[float] | None:
        return [float(np.mean(gaps <= most)) for most in range(1, count_logits.shape[1])] if len(gaps) else None

    means = {str(count): probabilities[first == count].mean(axis=0).round(5).tolist() for count in np.unique(first)}
    return {
        "mean_probabilities": means,
        "gap_below_5": cumulative(np.abs(first - second)[first < _HIGH_COUNT]),
        "gap_from_5": cumulative(np.abs(first - second)[first >= _HIGH_COUNT]),
    }


def vqa_scores(outcomes: Sequence[Outcome]) -> Mapping[str, list[Any]]:
    """The `values` and `images` of the questions that have ten answers."""
    rated = [outcome for outcome in outcomes if len(outcome.answers) == vqa_accuracy.NUM_ANSWERS]
    return {"values": [vqa_accuracy.accuracy(o.answer, o.answers) for o in rated], "images": [o.image for o in rated]}


def _group(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    predicted, true, rated = [o.predicted for o in outcomes], [o.true for o in outcomes], vqa_scores(outcomes)["values"]
    return {
        "questions": len(outcomes),
        "accuracy": count_errors.accuracy(predicted, true) if outcomes else None,
        "rmse": count_errors.rmse(predicted, true) if outcomes else None,
        "vqa_questions": len(rated),
        "vqa_accuracy": sum(rated) / len(rated) if rated else None,
        "absolute_error": count_errors.absolute_error(predicted, true) if outcomes else None,
        "relative_error": count_errors.relative_error(predicted, true),
    }


def _intervals(outcomes: Sequence[Outcome]) -> dict[str, list[float] | None]:
    images = [outcome.image for outcome in outcomes]
    squared = statistics.interval([((o.predicted or 0) - o.true) ** 2 for o in outcomes], images)
    return {
        "accuracy": statistics.interval([100 * (o.predicted == o.true) for o in outcomes], images),
        "rmse": squared and [math.sqrt(end) for end in squared],
        "vqa_accuracy": statistics.interval(**vqa_scores(outcomes)),
    }
