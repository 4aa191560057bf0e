"""Scores anybody's VQA result file. It does not import TensorFlow."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from tfcount.counting.evaluation import count_scores
from tfcount.counting.evaluation.count_scores import Outcome
from tfcount.errors import TfcountError
from tfcount.formats import counts, questions, vqa, vqa_results
from tfcount.formats.examples import Question
from tfcount.io import archives, json_files
from tfcount.measures import statistics
from tfcount.wording import quantity

_Reference: TypeAlias = tuple[int | str | None, str, int, Sequence[str]]  # The id, image, true count and all answers
_NO_COUNT = -1
_MOST_COUNTED = 20  # As in HowMany-QA. VQA's larger numbers are mostly years and the numbers on buses.

_log = logging.getLogger(__name__)


def score(predictions: Path, references: Path, subset: Sequence[Question] | None = None) -> dict[str, Any]:
    """Scores each question that has a prediction by VQA accuracy, and those whose label is a count as counts too.

    `subset` is the questions of the record folder `references`. Predictions for any others are then left out.
    """
    waiting, outcomes, total = vqa_results.read(predictions), [], 0
    labelled = _read_references(references) if subset is None else _from_questions(subset, references)
    for question_id, image, true, answers in labelled:
        total += 1
        if question_id in waiting:
            said = waiting.pop(question_id)[0]
            outcomes.append(Outcome(true, counts.in_vqa_answer(said), answers=answers, image=image, said=said))
    if waiting and (subset is None or not outcomes):
        question_id, (_, where) = next(iter(waiting.items()))
        raise TfcountError(f"{where}: {references} has no question {question_id} (it lacks {len(waiting)} in all).")
    if waiting:
        _log.warning("Left out %s for questions that %s lacks.", quantity(len(waiting), "prediction"), references)
    if len(outcomes) < total:
        _log.warning(
            "Scored only %d of the %d questions in %s. The rest have no prediction.", len(outcomes), total, references
        )
    scores, rated = count_scores.score([o for o in outcomes if o.true != _NO_COUNT]), count_scores.vqa_scores(outcomes)
    scores["intervals"]["vqa_accuracy"] = statistics.interval(**rated)
    return {
        "predictions": str(predictions),
        "references": str(references),
        **{key: scores[key] for key in ("questions", "accuracy", "rmse", "intervals", "unanswered", "by_count")},
        "vqa_questions": len(rated["values"]),
        "vqa_accuracy": sum(rated["values"]) / len(rated["values"]) if rated["values"] else None,
    }


def _read_references(path: Path) -> Iterator[_Reference]:
    """Reads VQA's annotations, or a table of questions."""
    member = archives.only_member(path, "VQA annotations, or of questions")
    if not (member.inner or "annotations" in json_files.outline(member)):
        yield from _from_questions(questions.read_questions(path), path)
        return
    for entry in vqa.annotations(member):
        count = counts.in_vqa_answer(entry.answer)
        true = count if count is not None and count <= _MOST_COUNTED else _NO_COUNT
        yield entry.question_id, str(entry.image_id or entry.question_id), true, entry.answers


def _from_questions(asked: Sequence[Question], where: Path) -> Iterator[_Reference]:
    vqa_results.check_ids(asked, where)
    return ((row.question_id, row.image, row.count, row.answers) for row in asked)
