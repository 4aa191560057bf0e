"""Reads the table in an xlsx workbook. Its cells become the text that a CSV file would hold."""

import contextlib
import datetime
import io
import itertools
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from tfcount.errors import TfcountError, first_line
from tfcount.formats.tables import header
from tfcount.formats.tables.rows import Formatted, Row, Unusable

MAX_UNZIPPED_BYTES = 2**28  # A workbook's XML takes far longer to parse than text.

_MOST_ROWS = 2**20  # Excel's own limit
_NOT_CALCULATED = Unusable("a formula without a saved value (recalculate the workbook, and save it)")


def read(path: Path, content: bytes, columns: Sequence[str]) -> Iterator[Row]:
    """Yields the rows of the one visible sheet that has all of `columns`."""
    with _reading(path, content):
        yield from _rows(path, content, columns)


def top_rows(path: Path, content: bytes) -> list[header.Candidate]:
    """Returns the first rows of every visible sheet."""
    with _reading(path, content):
        visible = (sheet for sheet in _sheets(content, saved_values=False).values() if sheet.sheet_state == "visible")
        return [row for sheet in visible for row in _top_rows(path, sheet)]


@contextlib.contextmanager
def _reading(path: Path, content: bytes) -> Iterator[None]:
    try:
        _check_zip(path, content)
        yield
    except TfcountError:
        raise
    except Exception as error:  # openpyxl has no error of its own for a damaged part.
        raise TfcountError(f"{path}: not a whole .xlsx workbook ({first_line(error)}).") from error


def _check_zip(path: Path, content: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise TfcountError(f"{path}: not an .xlsx workbook. Save it as .xlsx or CSV, or unzip it if it is a zip.")
        if sum(entry.file_size for entry in archive.infolist()) > MAX_UNZIPPED_BYTES:
            limit = f"{MAX_UNZIPPED_BYTES / 2**20:g} MiB"
            raise TfcountError(f"{path}: unzipped, it is larger than a workbook's limit of {limit}. Save it as CSV.")
        if damaged := archive.testzip():  # Also catches a part that is larger than it says, a chunk at a time.
            raise zipfile.BadZipFile(f"{damaged} is damaged")


def _rows(path: Path, content: bytes, columns: Sequence[str]) -> Iterator[Row]:
    sheet, top = _find_table(path, _sheets(content, saved_values=False).values(), columns)
    names, saved = top.names[: top.width], _SavedValues(content, sheet.title, top.width)
    headings = top.headings[: top.width]
    for number, cells in enumerate(sheet.iter_rows(min_row=top.number + 1, max_col=len(names)), top.number + 1):
        if number > _MOST_ROWS:
            raise TfcountError(f"{path}: a sheet has at most {_MOST_ROWS:,} rows, and {sheet.title!r} has more.")
        if any(cell.value is not None for cell in cells):
            results = [saved(cell) if cell.data_type == "f" else cell for cell in cells]
            if any(values := [_NOT_CALCULATED if cell is None else _value(cell) for cell in results]):
                as_written = dict(zip(headings, map(_formatted, cells, results), strict=True))
                yield Row(_where(path, sheet, number), dict(zip(names, values, strict=True)), as_written=as_written)


def _sheets(content: bytes, saved_values: bool) -> dict[str, Any]:
    import openpyxl

    book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=saved_values, keep_links=False)
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # Some programs state too small a size, which would cut the table short.
    return {sheet.title: sheet for sheet in book.worksheets}


def _find_table(path: Path, sheets: Iterable[Any], columns: Sequence[str]) -> tuple[Any, header.Candidate]:
    tops = {sheet: _top_rows(path, sheet) for sheet in sheets if sheet.sheet_state == "visible"}
    found = [(sheet, row) for sheet, top in tops.items() if (row := header.find(top, columns))]
    wanted = " and ".join(columns)
    if not found:
        nearest = header.describe_nearest([row for top in tops.values() for row in top], columns)
        raise TfcountError(f"{path}: no visible sheet has the columns {wanted}.{nearest}")
    if len(found) > 1:
        titles = ", ".join(repr(sheet.title) for sheet, _ in found)
        raise TfcountError(f"{path}: the sheets {titles} each have the columns {wanted}. Hide or remove all but one.")
    return found[0]


def _top_rows(path: Path, sheet: Any) -> list[header.Candidate]:
    rows = enumerate(itertools.islice(sheet.iter_rows(values_only=True), _MOST_ROWS), 1)
    filled = itertools.islice(((number, cells) for number, cells in rows if any(cells)), header.ROWS_SEARCHED)
    return [header.Candidate(_where(path, sheet, n), n, [cell or "" for cell in cells]) for n, cells in filled]


def _where(path: Path, sheet: Any, number: int) -> str:
    return f"{path}, sheet {sheet.title!r}, row {number}"


class _SavedValues:
    """Gives the cell with each formula's result, or None. That takes a second pass, which the first formula starts."""

    def __init__(self, content: bytes, title: str, width: int) -> None:
        def rows() -> Iterator[Any]:
            yield from _sheets(content, saved_values=True)[title].iter_rows(max_col=width)

        self._rows, self._number, self._cells = rows(), 0, list[Any]()
        with zipfile.ZipFile(io.BytesIO(content)) as archive:  # openpyxl gives this flag as true where it is absent.
            self._is_stale = bool(re.search(rb'fullCalcOnLoad="(1|true)"', archive.read("xl/workbook.xml")))

    def __call__(self, formula: Any) -> Any:
        while self._number < formula.row:
            self._number, self._cells = self._number + 1, next(self._rows)
        cell = self._cells[formula.column - 1]
        is_absent = cell.value is None and cell.data_type != "str"  # With that type, the result is empty text.
        # XlsxWriter, and so pandas, saves 0 for every formula, and asks for the workbook to be recalculated.
        return None if is_absent or (self._is_stale and cell.value == 0) else cell


def _formatted(cell: Any, result: Any) -> Formatted:
    """A formula without a result is kept as text."""
    return Formatted(
        _unescaped(result.value) if result else getattr(cell.value, "text", cell.value), cell.number_format or "General"
    )


def _value(cell: Any) -> str | Unusable:
    value = cell.value
    if value is None:
        return ""
    if cell.data_type == "e":
        return Unusable(f"the spreadsheet error {value}")
    if isinstance(value, datetime.date | datetime.time | datetime.timedelta):
        return Unusable(f"a date or a time ({value})")
    if isinstance(value, float):
        return f"{value:.15g}"  # Excel's precision, at which 0.1 * 3 * 10 is 3
    return _unescaped(str(value)).strip()


def _unescaped(value: Any) -> Any:
    """openpyxl leaves a carriage return escaped, and in some workbooks an underscore."""
    return re.sub("_x(000D|005F)_", lambda found: chr(int(found[1], 16)), value) if isinstance(value, str) else value
