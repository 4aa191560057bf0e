"""Reads tables of questions: rows of `image` and `question`, with their labels where they have any."""

import contextlib
import dataclasses
import functools
import math
import re
from pathlib import Path
from typing import Any

from tfcount.errors import TfcountError
from tfcount.formats import counts, held_out
from tfcount.formats.examples import Question
from tfcount.formats.guides import LIKE_THESE, NAMES, Guides, is_in_cell
from tfcount.formats.image_names import with_slashes
from tfcount.formats.tables import lint
from tfcount.formats.tables.rows import Row, convert_all, list_in, quote, without_failures
from tfcount.formats.tables.table_file import TableFile
from tfcount.text.limits import MAX_QUESTION_LENGTH, TOO_LONG
from tfcount.wording import quantity

MAX_TRUE_COUNT = 1_000_000
_NO_GUIDES = Guides()
_COLUMNS = ("image", "question")
_MARKS = {"true_boxes": (4, "[[x0, y0, x1, y1], ...]"), "points": (2, "[[x, y], ...]")}


@dataclasses.dataclass(frozen=True)
class Request:
    """A question to answer, or the reason why its row cannot be read. `where` names the file and the line.

    `others` are the row's further cells, by their headings.
    """

    image: str
    question: str
    where: str = ""
    error: str = ""
    others: dict[str, Any] = dataclasses.field(default_factory=dict, compare=False)
    guides: Guides = _NO_GUIDES


def read_requests(path: Path, defaults: Guides = _NO_GUIDES) -> list[Request]:
    """Returns one request per row, so that a bad row does not hold up the others. `defaults` are for every row."""
    rows, requests = _rows(path, bool(defaults.examples)), []
    lint.check_paths(rows)
    for row in rows:
        others = {name: cell for name, cell in row.as_written.items() if name.strip().lower() not in ("", *_COLUMNS)}
        try:
            image, (question, guides) = row.image(), _asked(row, defaults)
            problem = TOO_LONG if len(question) > MAX_QUESTION_LENGTH else ""
            requests.append(Request(image, question, row.where, problem, others, guides))
        except ValueError as error:
            image, question = (str(row.fields.get(column) or "") for column in _COLUMNS)
            requests.append(Request(image, question, row.where, str(error), others))
    return requests


def read_questions(path: Path, split: str | None = held_out.ALL) -> list[Question]:
    """Returns the labelled questions, or those whose `split` column has that value. Any bad row refuses the table.

    None leaves out a dev or a test split. In a table without a `question_id` column, a row's id is its number, from 1.
    """
    rows = _rows(path)
    lint.check_paths(rows)
    lint.check_id_column(rows, "question_id")
    if not any("question_id" in row.fields for row in rows):
        rows = [dataclasses.replace(row, fields={**row.fields, "question_id": n}) for n, row in enumerate(rows, 1)]
    if split is None:
        held = held_out.left_out({str(row.fields.get("split") or "") for row in rows if not row.problem}, path)
        rows = [row for row in rows if row.fields.get("split") not in held]
    elif split != held_out.ALL:
        convert_all(rows, lambda row: row.check_usable("split"))
        lint.check_splits(rows)
        splits = sorted({str(row.fields["split"]) for row in rows if "split" in row.fields})
        if split not in splits:
            known = f"its splits are {', '.join(splits)}" if splits else 'it has no "split" column'
            raise TfcountError(f"--split={split}: no such file of image names, and no such split in {path} ({known}).")
        rows = [row for row in rows if row.problem or str(row.fields.get("split")) == split]
    label = "answer" if any("answer" in row.fields for row in rows) else "count"
    return convert_all(without_failures(rows, label), from_row)


def from_row(row: Row) -> Question:
    """Reads a labelled question, or raises `ValueError` with the cause."""
    question_id = None
    row.check_usable("question_id")
    with contextlib.suppress(ValueError):  # Only result files need it.
        question_id = row.identifier("question_id")
    image, (text, guides), marks = row.image(), _asked(row), _marks(row)
    count = _count(row, marks)
    if marks is not None and len(marks) != count:
        raise ValueError(f'"count" is {count}, but the row marks {quantity(len(marks), "object")}.')
    return Question(image, text, count, _answers(row), question_id=question_id, marks=marks, guides=guides)


def _rows(path: Path, has_examples: bool = False) -> list[Row]:
    """A table with examples needs no questions."""
    table = TableFile(path)
    headers = [_COLUMNS, ("image", "examples"), *[("image",)] * has_examples]
    return table.rows(next((own for own in headers if table.has_columns(own)), _COLUMNS))


def _asked(row: Row, defaults: Guides = _NO_GUIDES) -> tuple[str, Guides]:
    cells = {name: _cell(row, name) for name in NAMES}
    if not defaults and all(cell is None for cell in cells.values()):
        return row.text("question"), defaults
    source = cells.pop("examples_from")
    own = Guides.of(**{name: cell for name, cell in cells.items() if is_in_cell(cell)})
    if source is not None and str(source).strip():
        named = dataclasses.replace(row, fields={"examples_from": source}).text("examples_from")
        own = dataclasses.replace(own, examples_from=with_slashes(named.strip()))
    (guides := own.over(defaults)).check()
    is_unasked = guides.examples and not str(row.fields.get("question") or "").strip()
    return LIKE_THESE if is_unasked else row.text("question"), guides


def _cell(row: Row, column: str) -> Any:
    """Its heading may be spelled as in "True boxes"."""
    heading = _heading(tuple(row.fields), column)
    return None if heading is None else row.fields[heading]


@functools.lru_cache(256)
def _heading(headings: tuple[str, ...], column: str) -> str | None:
    return next((own for own in headings if re.sub(r"[\s_-]", "", own) == column.replace("_", "")), None)


def _marks(row: Row) -> tuple[tuple[float, ...], ...] | None:
    """A column of that name that holds no list, such as a game's points, is the user's own."""
    for column, (width, form) in _MARKS.items():
        cell = _cell(row, column)
        if not isinstance(cell, list) and not str(cell).lstrip().startswith(("[", "(")):
            continue
        marks = list_in(cell)
        if not isinstance(marks, list) or not all(_is_mark(mark, width) for mark in marks):
            raise ValueError(f'"{column}" must be a list of pixels such as {form}, not {quote(cell)}.')
        return tuple(tuple(map(float, mark)) for mark in marks)
    return None


def _is_mark(mark: object, width: int) -> bool:
    if not isinstance(mark, list | tuple) or len(mark) != width:
        return False
    are_numbers = all(type(value) in (int, float) and abs(value) < 1e9 and math.isfinite(value) for value in mark)
    return are_numbers and (width == 2 or (mark[0] < mark[2] and mark[1] < mark[3]))


def _count(row: Row, marks: tuple[object, ...] | None) -> int:
    value = row.fields.get("count", row.fields.get("answer"))
    if value in (None, "") and marks is not None:
        return len(marks)
    if value is None or value == "":
        raise ValueError('"count" is missing or empty.')
    if (count := counts.in_cell(str(value))) is None or count > MAX_TRUE_COUNT:
        wanted = f"a whole number from 0 to {MAX_TRUE_COUNT}, such as 1200 or three"
        raise ValueError(f'"count" must be {wanted}, not {quote(value)}.')
    return count


def _answers(row: Row) -> tuple[str, ...]:
    answers = list_in(row.fields.get("answers") or [])
    if isinstance(answers, list):
        answers = [answer.get("answer") if isinstance(answer, dict) else answer for answer in answers]  # VQA's form
        if all(isinstance(answer, str | int) for answer in answers):
            return tuple(map(str, answers))
    raise ValueError(f'"answers" must be a list such as ["2", "2", "3"], not {quote(row.fields["answers"])}.')
