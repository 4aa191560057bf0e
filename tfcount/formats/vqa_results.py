"""Reads and writes VQA's result files."""

import collections
from collections.abc import Iterable
from pathlib import Path

from tfcount.errors import TfcountError
from tfcount.formats import captions
from tfcount.formats.examples import Question
from tfcount.formats.tables.rows import Row, convert_all
from tfcount.formats.tables.table_file import TableFile, read_rows
from tfcount.io import storage

_COLUMNS = ("question_id", "answer")


def holds_answers(path: Path) -> bool:
    """Tells a VQA result file from one of captions by its columns. One that lacks a column is still told apart."""
    file = TableFile(path)
    if not file.text.strip("[] \t\r\n"):
        raise TfcountError(f"{path}: the file has no predictions.")
    if file.has_columns(_COLUMNS):
        return True
    has_captions = captions.is_token_file(file) or file.has_columns(["caption"]) or file.has_columns(["captions"])
    return not has_captions and any(file.has_columns([column]) for column in _COLUMNS)


def read(path: Path) -> dict[int | str, tuple[str, str]]:
    """Returns each question's answer, and where it stands."""
    found = dict[int | str, tuple[str, str]]()

    def add(row: Row) -> None:
        answer = row.fields.get("answer")
        text = f"{answer:g}" if type(answer) in (int, float) else row.text("answer", may_be_empty=True)
        if (question_id := row.identifier("question_id")) is None:
            raise ValueError('"question_id" is missing.')
        if question_id in found:
            raise ValueError(f"a second answer to question {question_id}.")
        found[question_id] = text, row.where

    convert_all(read_rows(path, _COLUMNS), add)
    return found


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
