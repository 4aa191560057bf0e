"""VQA's result files: writes ours, and scores anybody's. Does not import TensorFlow."""

import collections
import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from tfcount import storage
from tfcount.data import archives, questions, tables, vqa
from tfcount.data.examples import Question
from tfcount.errors import TfcountError
from tfcount.evaluation import count_scores
from tfcount.evaluation.count_scores import Outcome
from tfcount.metrics import statistics
from tfcount.metrics.vqa import normalise

_Id: TypeAlias = int | str
_COLUMNS = ("question_id", "answer")
_NO_COUNT = -1

_log = logging.getLogger(__name__)


def holds_answers(path: Path) -> bool:
    """Tells a VQA result file from one of captions."""
    try:
        with open(path, "rb") as file:
            start = file.read(2**12).replace(b"\0", b"").lower()
    except OSError:
        return False
    return b"question_id" in start or (b"answer" in start and b"caption" not in start)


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


def score(predictions: Path, references: Path) -> dict[str, Any]:
    """Scores each question that has a prediction by VQA accuracy, and those whose label is a count as counts too."""
    waiting, outcomes, total = _read_predictions(predictions), [], 0
    for question_id, image, label, answers in _references(references):
        total += 1
        if question_id in waiting:
            said, true = waiting.pop(question_id)[0], _count_in(label)
            outcomes.append(
                Outcome(_NO_COUNT if true is None else true, _count_in(said), answers=answers, image=image, said=said)
            )
    for question_id, (_, where) in waiting.items():
        raise TfcountError(f"{where}: {references} has no question {question_id} ({len(waiting)} are missing there).")
    if len(outcomes) < total:
        _log.warning(
            "Only %d of the %d questions in %s have a prediction, and are scored.", len(outcomes), total, references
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


def _references(path: Path) -> Iterator[tuple[_Id | None, str, str, Sequence[str]]]:
    """Each question's id, image, label and human answers, from VQA's annotations or from a table of questions."""
    if path.is_dir() or len(members := archives.members(path)) != 1:
        raise TfcountError(f"{path}: name one file of VQA annotations, zipped or not, or a table of questions.")
    if re.search(rb'"annotations"\s*:', members[0].start()) or path.suffix.lower() in (".zip", ".gz"):
        for entry in vqa.annotations(members[0]):
            yield entry.question_id, str(entry.image_id or entry.question_id), entry.answer, entry.answers
    else:
        check_ids(rows := questions.read_questions(path), path)
        yield from ((row.question_id, row.image, str(row.count), row.answers) for row in rows)


def _count_in(answer: str) -> int | None:
    return int(text) if re.fullmatch("[0-9]{1,7}", text := normalise(answer)) else None
