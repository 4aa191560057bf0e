"""Writes rows as CSV or JSON Lines."""

import contextlib
import csv
import datetime
import io
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tfcount.formats.tables import formulas
from tfcount.formats.tables.columns import Columns
from tfcount.formats.tables.rows import Formatted
from tfcount.io import storage


class LineWriter:
    """A CSV or JSON Lines file, which is made at its first row and only ever holds whole rows."""

    def __init__(self, path: Path, columns: Columns) -> None:
        self.path, self._columns, self.rows = path, columns, 0
        self._file: io.FileIO | None = None
        self._size = 0

    def write(self, row: Mapping[str, Any]) -> None:
        content = self._as_text(row).encode(errors="backslashreplace")
        with storage.writing(self.path):
            self._file = self._file or io.FileIO(self.path, "w")
            try:
                left = memoryview(content)
                while left:
                    left = left[self._file.write(left) :]
            except OSError:
                with contextlib.suppress(OSError):  # A pipe cannot be cut.
                    self._file.truncate(self._size)
                raise
        self._size, self.rows = self._size + len(content), self.rows + 1

    def close(self) -> None:
        if self._file:
            with storage.writing(self.path):
                self._file.close()
            if not self.rows and self.path.is_file():
                self.path.unlink()

    def _as_text(self, row: Mapping[str, Any]) -> str:
        if self.path.suffix.lower() != ".csv":
            return json.dumps({name: row[name] for name in row if name not in self._columns.table_only}) + "\n"
        writer = csv.DictWriter(text := io.StringIO(), self._columns.in_csv)
        if not self.rows:
            text.write("\ufeff")  # Excel needs the byte order mark.
            writer.writerow({column: _cell(column) for column in self._columns.in_csv})
        writer.writerow({column: _cell(value) for column, value in row.items()})
        return text.getvalue()


def _cell(value: Any) -> str:
    if isinstance(value, Formatted):
        is_padded = isinstance(value.value, int) and set(value.number_format) == {"0"}  # A code such as 007
        value = str(value.value).zfill(len(value.number_format)) if is_padded else value.value
    if isinstance(value, bool | int | float | list | dict):
        return json.dumps(value, default=str)
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():  # As a workbook holds a date
        value = value.date()
    text = "" if value is None else str(value)
    return text if re.fullmatch(r"-[0-9]+([.,][0-9]+)?", text) else formulas.guard(text)
