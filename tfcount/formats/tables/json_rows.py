"""Reads the rows of JSON and JSON Lines."""

import io
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from tfcount.errors import TfcountError
from tfcount.formats.tables.rows import Row
from tfcount.io import json_files


def from_object(where: str, entry: Any) -> Row:
    if not isinstance(entry, dict):
        return Row(where, {}, "not a JSON object.")
    fields = json_files.to_object([(key.strip().lower(), value) for key, value in entry.items()])
    return Row(where, fields, as_written=entry)


def from_document(path: Path, document: Any, columns: Sequence[str]) -> Iterator[Row]:
    """Yields the rows of a list, or of an object that wraps one."""
    if isinstance(document, dict):
        fields = from_object("", document).fields
        if all(isinstance(fields.get(column), dict) for column in columns):
            raise TfcountError(f'{path}: this JSON holds columns, not rows. In pandas, save it with orient="records".')
        document = wrapped(document, columns) or document
    yield from from_list(path, document)


def from_list(path: Path, document: Any) -> Iterator[Row]:
    """Yields the rows of a list. Any other value is the only row."""
    if not isinstance(document, list):
        yield from_object(f"{path}, line 1", document)
        return
    for number, entry in enumerate(document, 1):
        yield from_object(f"{path}, entry {number}", entry)


def wrapped(document: dict[str, Any], columns: Sequence[str]) -> list[Any] | None:
    """Returns the rows of an object such as `{"questions": [...]}`, if just one of its values is a list of rows."""
    if from_object("", document).fields.keys() & set(columns):
        return None
    lists = [value for value in document.values() if isinstance(value, list) and value]
    found = [rows for rows in lists if set(columns) <= from_object("", rows[0]).fields.keys()]
    return found[0] if len(found) == 1 else None


def are_lines(path: Path, text: str) -> bool:
    """Tells JSON Lines, in which some line is a whole object, from a damaged list or a damaged indented object."""
    text = text.lstrip()
    may_be_lines = text.startswith("{") or (path.suffix.lower() != ".json" and not text.startswith("["))
    lines = io.StringIO(text, newline=None) if may_be_lines else ()
    return any(line.startswith("{") and not _from_line("", line).problem for line in lines)


def from_lines(path: Path, text: str) -> Iterator[Row]:
    """Yields a row for each line, so that a bad one does not hold up the others."""
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if line.strip():
            yield _from_line(f"{path}, line {number}", line)


def _from_line(where: str, line: str) -> Row:
    try:
        return from_object(where, json_files.loads(line))
    except (ValueError, RecursionError) as error:
        return Row(where, {}, json_files.problem(error))
