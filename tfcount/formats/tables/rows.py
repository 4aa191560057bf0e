"""Reads a table of rows from JSON Lines, JSON, CSV, TSV or xlsx. Does not import TensorFlow."""

import ast
import csv
import dataclasses
import io
import itertools
import json
import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from tfcount.errors import TfcountError, first_line
from tfcount.formats.tables import files, workbook
from tfcount.formats.tables import header as headers
from tfcount.formats.tables.files import read_text as read_text
from tfcount.wording import quantity

_DELIMITERS = ",\t;"
_PROBLEMS_SHOWN = 5

_Value = TypeVar("_Value")

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Row:
    """`where` names the file and the line. `problem` says why a row has no `fields`, whose keys are in lower case."""

    where: str
    fields: dict[str, Any]
    problem: str = ""

    def text(self, column: str, may_be_empty: bool = False) -> str:
        """Like the methods below, raises `ValueError` with the cause."""
        if self.problem:
            raise ValueError(self.problem)
        value = self.fields.get(column)
        if value is None or (isinstance(value, str) and not value.strip() and not may_be_empty):
            raise ValueError(f'"{column}" is missing{"" if may_be_empty else " or empty"}.')
        if not isinstance(value, str) or re.search(r"[\x00\ud800-\udfff]", value):
            raise ValueError(f'"{column}" must be text, not {quote(value)}.')
        return value

    def check_usable(self, column: str) -> None:
        """For an optional column, in which a workbook's error or date would otherwise pass unnoticed."""
        if isinstance(value := self.fields.get(column), workbook.Unusable):
            raise ValueError(f'"{column}" must be text or a number, not {value!r}.')

    def image(self) -> str:
        return self.text("image").strip().replace("\\", "/")

    def identifier(self, column: str) -> int | str | None:
        """An optional id. In CSV a number arrives as text."""
        value = self.fields.get(column)
        if value is None or type(value) is int:
            return value
        if (
            isinstance(value, float) and value.is_integer() and abs(value) < 2**53
        ):  # As pandas writes a column with gaps
            return int(value)
        text = self.text(column, may_be_empty=True).strip()
        return int(text) if re.fullmatch(r"0|[1-9][0-9]{0,17}", text) else text or None


def quote(value: object) -> str:
    """A cell's value, short enough for a message."""
    return text if len(text := repr(value)) <= 100 else f"{text[:100]} ..."


def list_in(cell: str) -> Any:
    """The list that a cell holds, in JSON's quotes or in Python's, or else the cell itself."""
    try:
        return ast.literal_eval(cell)
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return cell


def convert_all(rows: Iterable[Row], convert: Callable[[Row], _Value]) -> list[_Value]:
    """Refuses the table, and names its first few bad rows, if `convert` raises `ValueError` for any."""
    values, problems = [], []
    for row in rows:
        try:
            values.append(convert(row))
        except ValueError as error:
            problems.append(f"{row.where}: {error}")
    if problems:
        unshown = len(problems) - _PROBLEMS_SHOWN
        more = [f"... and {quantity(unshown, 'more row')}."] if unshown > 0 else []
        raise TfcountError("\n".join(problems[:_PROBLEMS_SHOWN] + more))
    return values


def read_image_names(path: Path) -> set[str]:
    """A file that lists one image on each line."""
    return {line.strip().replace("\\", "/") for line in read_text(path).splitlines() if line.strip()}


def read_rows(path: Path, columns: Sequence[str], content: str | bytes | None = None) -> list[Row]:
    """Returns every row that is not blank. The header is the first line that has all of `columns`.

    `content` is what `table_files.read` gives, for a caller that has it already.
    """
    content = files.read(path) if content is None else content
    if isinstance(content, bytes):
        rows = [Row(where, dict(cells)) for where, cells in workbook.read(path, content, columns)]
    elif is_json(path, content, columns) or path.suffix.lower() in (".jsonl", ".ndjson"):
        rows = list(_json_rows(path, content, columns))
    else:
        rows = list(_delimited(path, content, columns)) if content.strip() else []
    if not rows:
        raise TfcountError(f"{path}: the file has no rows.")
    return rows


def is_json(path: Path, text: str, columns: Sequence[str]) -> bool:
    """A title above a header may start with a bracket too."""
    if not re.match(r"\s*[\[{]", text):
        return False
    return bool(re.match(r'\s*(\[\s*[\]{]|\{\s*["}])', text)) or not has_header(path, text, columns)


def has_header(path: Path, text: str, columns: Sequence[str]) -> bool:
    return headers.find(_top_lines(path, io.StringIO(text, newline="")), columns) is not None


def parse_json(path: Path, text: str) -> Any:
    """The one value in the file, or None if more follow it, as in JSON Lines."""
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        if error.msg == "Extra data" and text.lstrip().startswith("{"):
            return None
        raise TfcountError(f"{path}, line {error.lineno}: {_json_problem(error)}") from error
    except (ValueError, RecursionError) as error:
        raise TfcountError(f"{path}: {_json_problem(error)}") from error


def wrapped_rows(content: dict[str, Any], columns: Sequence[str]) -> list[Any] | None:
    """The rows of an object such as `{"questions": [...]}`, if just one of its values is a list of rows."""
    if from_object("", content).fields.keys() & set(columns):
        return None
    lists = [value for value in content.values() if isinstance(value, list) and value]
    found = [rows for rows in lists if set(columns) <= from_object("", rows[0]).fields.keys()]
    return found[0] if len(found) == 1 else None


def _json_rows(path: Path, text: str, columns: Sequence[str]) -> Iterable[Row]:
    try:
        content = parse_json(path, text)
    except TfcountError:
        # In JSON Lines, one bad line does not hold up the others. An indented object has no such lines.
        if text.lstrip().startswith("[") or (re.match(r"\s*\{\s*[\r\n]", text) and not re.search(r"[\r\n]\{", text)):
            raise
        content = None
    if isinstance(content, dict):
        fields = from_object("", content).fields
        if all(isinstance(fields.get(column), dict) for column in columns):
            raise TfcountError(f'{path}: this JSON holds columns, not rows. In pandas, save it with orient="records".')
        if (rows := wrapped_rows(content, columns)) is not None:
            content = rows
        elif re.search(r"[\r\n]", text.strip()):
            content = [content]
    if isinstance(content, list):
        return (from_object(f"{path}, entry {number}", entry) for number, entry in enumerate(content, 1))
    return _json_lines(path, text)


def _json_lines(path: Path, text: str) -> Iterator[Row]:
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        where = f"{path}, line {number}"
        try:
            if line.strip():
                yield from_object(where, json.loads(line))
        except (ValueError, RecursionError) as error:
            yield Row(where, {}, _json_problem(error))


def _json_problem(error: Exception) -> str:
    if not isinstance(error, json.JSONDecodeError):
        return "not valid JSON (it is nested too deeply, or has a number that is too long)."
    hint = r" In a path, write \ as \\ or /." if "escape" in error.msg else ""
    return f"not valid JSON ({error.msg}).{hint}"


def from_object(where: str, entry: Any) -> Row:
    if not isinstance(entry, dict):
        return Row(where, {}, "not a JSON object.")
    return Row(where, {key.strip().lower(): value for key, value in entry.items()})


def _delimited(path: Path, text: str, columns: Sequence[str]) -> Iterator[Row]:
    lines = list(io.StringIO(text, newline=""))
    if not (header := headers.find(top := _top_lines(path, lines), columns)):
        if path.suffix.lower() == ".json":
            parse_json(path, text)  # Its error says more, about a comment or a code fence.
        nearest = headers.describe_nearest(top, columns)
        raise TfcountError(f"{path}: expected JSON, or a table with the columns {' and '.join(columns)}.{nearest}")
    names, width, first, warned = header.names, header.width, header.number + 1, False
    advice = f"Quote text that has {header.delimiter!r}."
    reader = csv.reader(lines[header.number :], delimiter=header.delimiter, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            where, first = f"{path}, line {first}", header.number + reader.line_num + 1
            if any(cell.strip() for cell in cells[len(names) :]):
                yield Row(where, {}, f"{len(cells)} cells under {len(names)} headings. {advice}")
            elif any(cell.strip() for cell in cells):
                if not warned and (warned := any(cell.strip() for cell in cells[width:])):
                    _log.warning("%s: a cell after the last heading is ignored. %s", where, advice)
                yield Row(where, {name: cell.strip() for name, cell in zip(names, cells, strict=False)})
    except csv.Error as error:
        cause = 'A cell that starts with " must end with one, and double those inside it.'
        if "field limit" in str(error):
            cause = f"A cell has more than {csv.field_size_limit():,} characters, or a quote is not closed."
        raise TfcountError(f"{path}, line {first}: not valid CSV ({first_line(error)}). {cause}") from error


def _top_lines(path: Path, lines: Iterable[str]) -> list[headers.Candidate]:
    """The first lines that are not blank, each split at each delimiter."""
    filled = ((number, line) for number, line in enumerate(lines, 1) if line.strip(f"{_DELIMITERS} \r\n"))
    candidates = []
    for (number, line), delimiter in itertools.product(itertools.islice(filled, headers.ROWS_SEARCHED), _DELIMITERS):
        cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True), [])
        candidates.append(headers.Candidate(f"{path}, line {number}", number, cells, delimiter))
    return candidates
