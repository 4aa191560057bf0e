"""Reads tables of questions: rows of `image` and `question`, with `count` and `answers` where they are labelled."""

import ast
import contextlib
import dataclasses
import re
from pathlib import Path
from typing import Any

from tfcount.data import tables
from tfcount.data.examples import Question
from tfcount.errors import TfcountError

MAX_TRUE_COUNT = 1_000_000
_COLUMNS = ("image", "question")


@dataclasses.dataclass(frozen=True)
class Request:
    """A question to answer, or the reason why its row cannot be read. `where` names the file and the line."""

    image: str
    question: str
    where: str = ""
    error: str = ""


def read_requests(path: Path) -> list[Request]:
    """One request per row, so that a bad row does not hold up the others."""
    requests = []
    for row in tables.read_rows(path, _COLUMNS):
        try:
            requests.append(Request(row.image(), row.text("question"), row.where))
        except ValueError as error:
            image, question = (str(row.fields.get(column) or "") for column in _COLUMNS)
            requests.append(Request(image, question, row.where, str(error)))
    return requests


def read_questions(path: Path, split: str | None = None) -> list[Question]:
    """The labelled questions, or those whose `split` column has that value. Refuses a table with any bad row.

    In a table without a `question_id` column, a row's id is its number, from 1.
    """
    rows = tables.read_rows(path, _COLUMNS)
    if not any("question_id" in row.fields for row in rows):
        rows = [dataclasses.replace(row, fields={**row.fields, "question_id": n}) for n, row in enumerate(rows, 1)]
    if split is not None:
        splits = sorted({str(row.fields["split"]) for row in rows if "split" in row.fields})
        if split not in splits:
            known = f"its splits are {', '.join(splits)}" if splits else 'it has no "split" column'
            raise TfcountError(f"--split={split}: no such file of image names, and no such split in {path} ({known}).")
        rows = [row for row in rows if row.problem or str(row.fields.get("split")) == split]
    return tables.convert_all(rows, from_row)


def from_row(row: tables.Row) -> Question:
    """Raises `ValueError` with the cause."""
    question_id = None
    with contextlib.suppress(ValueError):  # Only result files need it.
        question_id = row.identifier("question_id")
    return Question(row.image(), row.text("question"), _count(row), _answers(row), question_id=question_id)


def _count(row: tables.Row) -> int:
    value = row.fields.get("count", row.fields.get("answer"))
    if value is None or value == "":
        raise ValueError('"count" is missing or empty.')
    # Three zeros are refused: "1.000" is a thousand in much of the world.
    number = re.fullmatch(r"([0-9]{1,7})(?:[.,]00?)?", str(value).strip())
    if not number or int(number[1]) > MAX_TRUE_COUNT:
        raise ValueError(f'"count" must be a whole number from 0 to {MAX_TRUE_COUNT}, in digits, not {value!r}.')
    return int(number[1])


def _answers(row: tables.Row) -> tuple[str, ...]:
    answers: Any = row.fields.get("answers") or []
    if isinstance(answers, str) and answers.startswith("["):
        with contextlib.suppress(ValueError, SyntaxError):
            answers = ast.literal_eval(answers)  # A CSV cell, in JSON's quotes or in Python's
    if isinstance(answers, list):
        answers = [answer.get("answer") if isinstance(answer, dict) else answer for answer in answers]  # VQA's form
        if all(isinstance(answer, str | int) for answer in answers):
            return tuple(map(str, answers))
    raise ValueError(f'"answers" must be a list such as ["2", "2", "3"], not {row.fields["answers"]!r}.')
