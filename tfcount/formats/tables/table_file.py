"""Opens a table, and hands it to the reader of its format."""

import functools
import io
import itertools
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from tfcount.errors import TfcountError
from tfcount.formats.tables import delimited, formulas, header, json_rows, workbook
from tfcount.formats.tables.rows import Row
from tfcount.io import archives, decoding, json_files

# A row takes up to 1.5 kB of memory, and a cell 200 bytes, however short they are.
MAX_BYTES, MAX_ROWS, MAX_CELLS = 2**28, 2**20, 2**23
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_FORMATS = "Tables are read from CSV, TSV, JSON, JSON Lines, and whole .xlsx workbooks without a password."


def read_rows(path: Path, columns: Sequence[str]) -> list[Row]:
    """Returns every row that is not blank. The header is the first line that has all of `columns`."""
    return TableFile(path).rows(columns)


class TableFile:
    """A file that has been read once, so it may be a pipe.

    It is tried as JSON if its suffix says so or it starts with a bracket. Neither settles the matter: people save JSON
    Lines as .json, and a title above a header may start with a bracket.

    Attributes:
        document: The file's one JSON value, or None if it is not one.
        is_json: Whether the file is JSON or JSON Lines.
    """

    def __init__(self, path: Path) -> None:
        content = archives.Member(path).read_bytes(limit=MAX_BYTES)
        self.path, self._text = path, ""
        self._workbook = content if zipfile.is_zipfile(io.BytesIO(content)) else None
        self.document: Any = None
        self._json_error: Exception | None = None
        if not self._workbook:
            try:
                self._text = decoding.decode(content, path)
            except TfcountError as error:
                raise TfcountError(f"{error} {_FORMATS}") from error
        if (start := self._text.lstrip()[:1]) and (start in "{[" or path.suffix.lower() in _JSON_SUFFIXES):
            if sum(map(self._text.count, "{[")) > MAX_CELLS:
                raise _too_large(path, f"{MAX_CELLS:,} lists and objects")
            try:
                self.document = json_files.loads(self._text)
            except (ValueError, RecursionError) as error:
                self._json_error = error
        self.is_json = json_rows.are_lines(path, self._text) if self._json_error else self.document is not None

    @property
    def is_workbook(self) -> bool:
        return self._workbook is not None

    @property
    def text(self) -> str:
        if self.is_workbook:
            raise TfcountError(f"{self.path}: this is a workbook or a zip, and text is needed here. Save it as CSV.")
        return self._text

    @functools.cached_property
    def headings(self) -> list[list[str]]:
        """Each entry holds the names in a row that may be the header, or the keys of the first JSON rows."""
        if not self.is_json:
            return [candidate.names for candidate in self._top_rows]
        inner = self.document.values() if isinstance(self.document, dict) else ()
        tables = [self._json_rows(()) if self.document is None else json_rows.from_list(self.path, self.document)]
        tables += [json_rows.from_list(self.path, value) for value in inner if isinstance(value, list)]
        tops = (itertools.islice(rows, header.ROWS_SEARCHED) for rows in tables)
        return [list(dict.fromkeys(name for row in top for name in row.fields)) for top in tops]

    def has_columns(self, columns: Sequence[str]) -> bool:
        """Says whether the header, or the keys of one of the JSON rows, include all of `columns`."""
        if self.is_json:
            return any(row.fields.keys() >= set(columns) for row in self._json_rows(columns))
        return header.find(self._top_rows, columns) is not None

    def rows(self, columns: Sequence[str]) -> list[Row]:
        if self._workbook:
            source = workbook.read(self.path, self._workbook, columns)
        elif self.is_json:
            source = iter(self._json_rows(columns))
        elif self._json_error and not self.has_columns(columns):
            raise json_files.refusal(self.path, self._json_error)
        else:
            source = delimited.read(self.path, self._text, columns) if self._text.strip() else iter(())
        rows, cells = list[Row](), 0
        for row in source:
            rows.append(row if self.is_json else formulas.unguard(row))
            if len(rows) > MAX_ROWS or (cells := cells + len(row.fields)) > MAX_CELLS:
                raise _too_large(self.path, f"{MAX_ROWS:,} rows or {MAX_CELLS:,} cells")
        if not rows:
            raise TfcountError(f"{self.path}: the file has no rows.")
        return rows

    @functools.cached_property
    def _top_rows(self) -> list[header.Candidate]:
        if self._workbook:
            return workbook.top_rows(self.path, self._workbook)
        return delimited.top_lines(self.path, self._text)

    def _json_rows(self, columns: Sequence[str]) -> Iterable[Row]:
        if self.document is None:
            return json_rows.from_lines(self.path, self._text)
        return json_rows.from_document(self.path, self.document, columns)


def _too_large(path: Path, limit: str) -> TfcountError:
    return TfcountError(f"{path}: it holds more than the limit of {limit}. Split it.")
