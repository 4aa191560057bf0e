"""VQA's result files: writes ours, and scores anybody's. Does not import TensorFlow."""

import collections
import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from tfcount.counting.evaluation import count_scores
from tfcount.counting.evaluation.count_scores import Outcome
from tfcount.errors import TfcountError
from tfcount.formats import questions, vqa
from tfcount.formats.examples import Question
from tfcount.formats.tables import rows as tables
from tfcount.io import archives, storage
from tfcount.measures import statistics
from tfcount.measures.vqa_accuracy import normalise
from tfcount.wording import quantity

_Id: TypeAlias = int | str
_Reference: TypeAlias = tuple[_Id | None, str, int, Sequence[str]]  # The id, image, true count and people's answers
_COLUMNS = ("question_id", "answer")
_NO_COUNT = -1
_MOST_COUNTED = 20  # As in HowMany-QA. VQA's larger numbers are mostly years and the numbers on buses.

_log = logging.getLogger(__name__)


def holds_answers(path: Path) -> bool:
    """Tells a VQA result file from one of captions."""
    start = tables.read_text(path)[: 2**12].lower()
    if not start.strip("[] \t\r\n"):
        raise TfcountError(f"{path}: the file has no predictions.")
    return "question_id" in start or ("answer" in start and "caption" not in start)


def check_ids(asked: Iterable[Question], where: Path) -> None:
    """Refuses questions that a result file could not tell apart."""
    ids = collections.Counter(question.question_id for question in asked)
    if None in ids:
        raise TfcountError(
            f"{where}: these questions have no ids, which a result file needs. Prepare a new folder from a table of "
            "questions, or from HowMany-QA."
        )
    if repeated := [question_id for question_id, uses in ids.items() if uses > 1]:
        raise TfcountError(f"{where}: several questions have the question_id {repeated[0]}.")


def write(path: Path, answers: Iterable[tuple[Question, int | None]]) -> None:
    rows = [{"question_id": q.question_id, "answer": "" if count is None else str(count)} for q, count in answers]
    path.parent.mkdir(parents=True, exist_ok=True)
    storage.write_json(path, rows)


def score(predictions: Path, references: Path, subset: Sequence[Question] | None = None) -> dict[str, Any]:
    """Scores each question that has a prediction by VQA accuracy, and those whose label is a count as counts too.

    `subset` is the questions of the record folder `references`. Predictions for any others are then left out.
    """
    waiting, outcomes, total = _read_predictions(predictions), [], 0
    labelled = _read_references(references) if subset is None else _from_questions(subset, references)
    for question_id, image, true, answers in labelled:
        total += 1
        if question_id in waiting:
            said = waiting.pop(question_id)[0]
            outcomes.append(Outcome(true, _count_in(said), answers=answers, image=image, said=said))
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


def _read_predictions(path: Path) -> dict[_Id, tuple[str, str]]:
    """Each question's answer, and where it stands."""
    found = dict[_Id, tuple[str, str]]()

    def add(row: tables.Row) -> None:
        answer = row.fields.get("answer")
        text = f"{answer:g}" if type(answer) in (int, float) else row.text("answer", may_be_empty=True)
        if (question_id := row.identifier("question_id")) is None:
            raise ValueError('"question_id" is missing.')
        if question_id in found:
            raise ValueError(f"a second answer to question {question_id}.")
        found[question_id] = text, row.where

    tables.convert_all(tables.read_rows(path, _COLUMNS), add)
    return found


def _read_references(path: Path) -> Iterator[_Reference]:
    """From VQA's annotations, or from a table of questions."""
    member = archives.only_member(path, "VQA annotations, or of questions")
    if not (member.inner or re.search(rb'"annotations"\s*:', member.start())):
        yield from _from_questions(questions.read_questions(path), path)
        return
    for entry in vqa.annotations(member):
        count = _count_in(entry.answer)
        true = count if count is not None and count <= _MOST_COUNTED else _NO_COUNT
        yield entry.question_id, str(entry.image_id or entry.question_id), true, entry.answers


def _from_questions(asked: Sequence[Question], where: Path) -> Iterator[_Reference]:
    check_ids(asked, where)
    return ((row.question_id, row.image, row.count, row.answers) for row in asked)


def _count_in(answer: str) -> int | None:
    return int(text) if re.fullmatch("[0-9]{1,7}", text := normalise(answer)) else None
