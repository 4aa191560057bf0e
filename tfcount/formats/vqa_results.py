"""Reads predicted answers, from VQA's result files or from what `tfcount count` writes, and writes the former."""

import collections
import dataclasses
from collections.abc import Iterable
from pathlib import Path

from tfcount.errors import TfcountError
from tfcount.formats import caption_tables, captions
from tfcount.formats.examples import Question
from tfcount.formats.tables.rows import Row, convert_all
from tfcount.formats.tables.table_file import TableFile
from tfcount.io import storage

_COLUMNS = ("question_id", "answer")
_ASKED = ("image", "question")


@dataclasses.dataclass(frozen=True)
class Prediction:
    """An answer as written, and where it stands. It has its question's id, or else the image and the question."""

    answer: str
    where: str
    question_id: int | str | None = None
    image: str = ""
    question: str = ""


def holds_answers(path: Path) -> bool:
    """Tells a file of answers from one of captions by its columns. One that lacks a column is still told apart."""
    file = TableFile(path)
    if not file.is_workbook and not file.text.strip("[] \t\r\n"):
        raise TfcountError(f"{path}: the file has no predictions.")
    if file.has_columns(_COLUMNS):
        return True
    if captions.is_token_file(file) or file.has_columns(["caption"]) or file.has_columns(["captions"]):
        return False
    if any(file.has_columns(columns) for columns in (["question_id"], ["answer"], _ASKED)):
        return True
    return file.has_columns(["count"]) and not caption_tables.layout_of(file, prefers_ids=True)


def read(path: Path) -> list[Prediction]:
    """Returns the answers by id where the file has VQA's columns, and else by image and question."""
    file = TableFile(path)
    if not file.has_columns(_COLUMNS) and (file.has_columns(_ASKED) or file.has_columns(["image", "count"])):
        # A row that `count` could not read has only its error.
        rows = [row for row in file.rows(_ASKED) if all(map(row.fields.get, _ASKED)) or not row.fields.get("error")]
        return convert_all(rows, _by_question)
    seen = set[int | str]()

    def by_id(row: Row) -> Prediction:
        answer = _answer(row, "answer")
        if (question_id := row.identifier("question_id")) is None:
            raise ValueError('"question_id" is missing.')
        if question_id in seen:
            raise ValueError(f"a second answer to question {question_id}.")
        seen.add(question_id)
        return Prediction(answer, row.where, question_id)

    return convert_all(file.rows(_COLUMNS), by_id)


def _by_question(row: Row) -> Prediction:
    column = "answer" if "answer" in row.fields and "count" not in row.fields else "count"
    has_failed = row.fields.get("error") and row.fields.get(column) is None
    return Prediction("" if has_failed else _answer(row, column), row.where, None, row.image(), row.text("question"))


def _answer(row: Row, column: str) -> str:
    if type(answer := row.fields.get(column)) is int:
        return str(answer)
    return f"{answer:.15g}" if isinstance(answer, float) else row.text(column, may_be_empty=True)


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
    storage.write_json(path, rows)
