"""Reads a table of rows from JSON Lines, JSON, CSV or TSV. Does not import TensorFlow."""

import csv
import dataclasses
import gzip
import io
import json
import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from tfcount.errors import TfcountError, first_line

_DELIMITERS = ",\t;"
_PROBLEMS_SHOWN = 5

_Value = TypeVar("_Value")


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
            raise ValueError(f'"{column}" must be text, not {value!r}.')
        return value

    def image(self) -> str:
        return self.text("image").strip().replace("\\", "/")

    def identifier(self, column: str) -> int | str | None:
        """An optional id. In CSV a number arrives as text."""
        value = self.fields.get(column)
        if value is None or type(value) is int:
            return value
        text = self.text(column, may_be_empty=True).strip()
        return int(text) if re.fullmatch(r"0|[1-9][0-9]{0,17}", text) else text or None


def convert_all(rows: Iterable[Row], convert: Callable[[Row], _Value]) -> list[_Value]:
    """Refuses the table, and names its first few bad rows, if `convert` raises `ValueError` for any."""
    values, problems = [], []
    for row in rows:
        try:
            values.append(convert(row))
        except ValueError as error:
            problems.append(f"{row.where}: {error}")
    if problems:
        more = [f"... and {len(problems) - _PROBLEMS_SHOWN} more rows."] if len(problems) > _PROBLEMS_SHOWN else []
        raise TfcountError("\n".join(problems[:_PROBLEMS_SHOWN] + more))
    return values


def read_image_names(path: Path) -> set[str]:
    """A file that lists one image on each line."""
    return {line.strip().replace("\\", "/") for line in read_text(path).splitlines() if line.strip()}


def read_rows(path: Path, columns: Sequence[str], text: str | None = None) -> list[Row]:
    """Returns every row that is not blank. The header of a CSV file is its first line that has all of `columns`."""
    text = read_text(path) if text is None else text
    if text.lstrip().startswith("["):
        rows = list(_json_array(path, text))
    elif text.lstrip().startswith("{") or path.suffix.lower() in (".jsonl", ".ndjson"):
        rows = list(_json_lines(path, text))
    else:
        rows = list(_delimited(path, text, columns)) if text.strip() else []
    if not rows:
        raise TfcountError(f"{path}: the file has no rows.")
    return rows


def read_text(path: Path) -> str:
    try:
        content = path.read_bytes()
        content = gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content
        return content.decode(json.detect_encoding(content))
    except (OSError, EOFError, zlib.error) as error:
        raise TfcountError(f"{path}: {first_line(error)}.") from error
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise TfcountError(f"{path}, line {line}: not UTF-8 text. Save it as JSON Lines or CSV, in UTF-8.") from error


def _json_array(path: Path, text: str) -> Iterator[Row]:
    try:
        entries = json.loads(text)
    except json.JSONDecodeError as error:
        raise TfcountError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}).") from error
    for number, entry in enumerate(entries, 1):
        yield from_object(f"{path}, entry {number}", entry)


def _json_lines(path: Path, text: str) -> Iterator[Row]:
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        where = f"{path}, line {number}"
        try:
            if line.strip():
                yield from_object(where, json.loads(line))
        except json.JSONDecodeError as error:
            yield Row(where, {}, f"not valid JSON ({error.msg}).")


def from_object(where: str, entry: Any) -> Row:
    if not isinstance(entry, dict):
        return Row(where, {}, "not a JSON object.")
    return Row(where, {key.strip().lower(): value for key, value in entry.items()})


def _delimited(path: Path, text: str, columns: Sequence[str]) -> Iterator[Row]:
    lines = list(io.StringIO(text, newline=""))
    start, delimiter, header = _find_header(path, lines, columns)
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
    first = start + 1
    try:
        for cells in reader:
            where, first = f"{path}, line {first}", start + reader.line_num + 1
            if any(cell.strip() for cell in cells[len(header) :]):
                yield Row(
                    where, {}, f"{len(cells)} cells under {len(header)} headings. Quote text that has {delimiter!r}."
                )
            elif any(cell.strip() for cell in cells):
                yield Row(where, {name: cell.strip() for name, cell in zip(header, cells, strict=False)})
    except csv.Error as error:
        raise TfcountError(f"{path}, line {first}: not valid CSV ({first_line(error)}).") from error


def _find_header(path: Path, lines: Sequence[str], columns: Sequence[str]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(lines[:20], 1):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True), [])
            header = [cell.strip().lower() for cell in cells]
            if set(columns) <= set(header):
                if repeated := [name for name in header if name and header.count(name) > 1]:
                    raise TfcountError(f'{path}, line {number}: there are two columns named "{repeated[0]}".')
                return number, delimiter, header
    raise TfcountError(f"{path}: expected JSON Lines, or CSV with the columns {' and '.join(columns)}.")
