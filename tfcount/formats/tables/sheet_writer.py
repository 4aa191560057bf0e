"""Writes rows as an xlsx workbook that is fit to hand over."""

import collections
import contextlib
import datetime
import itertools
import json
import logging
import math
import os
import re
import urllib.parse
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tfcount.formats.tables import formulas
from tfcount.formats.tables.columns import DRAWING, Columns
from tfcount.formats.tables.rows import Formatted
from tfcount.io import storage

_MOST_IN_A_CELL, _MOST_ROWS, _MOST_LINKS, _LONGEST_LINK = 32_767, 2**20, 65_530, 2079  # Excel's limits
_OBJECT_COLUMNS = ("row", "image", "label", "x0", "y0", "x1", "y1", "score")
_WIDTHS = {"image": 32, "question": 36, "caption": 60, "unchecked": 60, "subject": 20, "error": 24, DRAWING: 48}
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_LIKE_AN_ESCAPE = re.compile("_(?=x[0-9A-Fa-f]{4}_)")  # Excel would read "_x1024_" as the character U+1024.
_PLAIN_NUMBER = re.compile(r"(?=.{1,15}$)-?(?:0|[1-9][0-9]*)(?:\.([0-9]+))?")  # Not a code such as "007"

_log = logging.getLogger(__name__)


class SheetWriter:
    """The first sheet has a row for each answer, and a second has one for each box. The file is made by `close`.

    The rows name their drawings from the folder `drawings_from`.
    """

    def __init__(self, path: Path, columns: Columns, drawings_from: Path = Path()) -> None:
        import openpyxl  # Slow to import

        self.path, self._columns, self.rows = path, columns, 0
        self._drawings_from = drawings_from
        self._book = openpyxl.Workbook(write_only=True)
        self._sheets, self._warned = collections.defaultdict[str, list[_Sheet]](list), set[str]()

    def write(self, row: Mapping[str, Any]) -> None:
        with storage.writing(self.path):
            self.append("answers", self._columns.in_workbook, row)
            self.rows += 1
            for at, box in enumerate(row.get("boxes") or ()):
                label = row["labels"][at] if row.get("labels") else row.get("subject")
                cells = (self.rows + 1, row["image"], label, *box, row["scores"][at] if row.get("scores") else None)
                self.append("boxes", _OBJECT_COLUMNS, dict(zip(_OBJECT_COLUMNS, cells, strict=True)))

    def close(self) -> None:
        if self.rows:
            for sheet in itertools.chain(*self._sheets.values()):
                sheet.add_filter()
            with storage.atomic_file(self.path, is_shared=True) as temporary:
                self._book.save(temporary)

    def append(self, title: str, headings: Sequence[str], row: Mapping[str, Any]) -> None:
        """Adds a row to the sheet with this title. A full one goes on in another."""
        sheets = self._sheets[title]
        if not sheets or sheets[-1].rows == _MOST_ROWS:
            sheets.append(_Sheet(self._book.create_sheet(f"{title} {len(sheets) + 1}" if sheets else title), headings))
        sheet = sheets[-1]
        cells = [self._cell(sheet, heading, row.get(heading)) for heading in headings]
        if DRAWING in row:
            self._link(sheet, cells[headings.index(DRAWING)], self._drawings_from / row[DRAWING])
        if row.get("confidence") is not None:
            cells[headings.index("confidence")].number_format = "0%"
        sheet.append(cells)

    def _link(self, sheet: "_Sheet", cell: Any, drawing: Path) -> None:
        try:  # From the workbook's folder, so that the link holds when both are handed over
            relative = os.path.relpath(drawing, self.path.parent).replace(os.sep, "/")
            link = urllib.parse.quote(relative, errors="surrogateescape")
        except ValueError:  # It is on another of Windows' drives.
            link = drawing.absolute().as_uri()
        if sheet.links < _MOST_LINKS and len(link) <= _LONGEST_LINK:
            cell.hyperlink, cell.style, sheet.links = link, "Hyperlink", sheet.links + 1
        else:
            self._warn(
                f"Excel takes {_MOST_LINKS:,} links of {_LONGEST_LINK:,} characters. Other drawings are only named."
            )

    def _cell(self, sheet: "_Sheet", heading: str, value: Any) -> Any:
        if isinstance(value, str) and heading in self._columns.carried:
            value = _typed(value)
        if not isinstance(value, Formatted):
            return sheet.cell(self._value(heading, value))
        cell = sheet.cell(self._value(heading, value.value))
        cell.number_format = value.number_format
        return cell

    def _value(self, heading: str, value: Any) -> Any:
        if isinstance(value, list | dict) or (isinstance(value, float) and not math.isfinite(value)):
            value = json.dumps(value, default=str, ensure_ascii=False)
        if isinstance(value, str) and len(units := value.encode("utf-16-le", "surrogatepass")) > 2 * _MOST_IN_A_CELL:
            value = units[: 2 * _MOST_IN_A_CELL].decode("utf-16-le", "ignore")
            self._warn(f'"{heading}" is cut to Excel\'s limit of {_MOST_IN_A_CELL:,} characters. CSV has no limit.')
        is_exact = not isinstance(value, int) or abs(value) < 10**15
        is_held = isinstance(value, int | float | datetime.date | datetime.time | datetime.timedelta | None)
        return value if is_held and is_exact else str(value) or None

    def _warn(self, problem: str) -> None:
        if problem not in self._warned:
            self._warned.add(problem)
            _log.warning("%s: %s", self.path, problem)


def _as_code(found: re.Match[str]) -> str:
    return ascii(found[0])[1:-1]


def _typed(text: str) -> Formatted | str:
    """Makes a number or a date of text that a spreadsheet can show exactly as it was written."""
    if found := _PLAIN_NUMBER.fullmatch(text):
        return Formatted(json.loads(text), f"0.{'0' * len(found[1])}" if found[1] else "0")
    with contextlib.suppress(ValueError):
        if (date := datetime.date.fromisoformat(text)).isoformat() == text and date.year > 1900:
            return Formatted(date, "yyyy-mm-dd")
    return text


class _Sheet:
    """A sheet with a header that stays in view."""

    def __init__(self, sheet: Any, headings: Sequence[str]) -> None:
        from openpyxl.styles import Font
        from openpyxl.utils import get_column_letter

        self._sheet, self._letters, self.rows = sheet, [get_column_letter(n + 1) for n in range(len(headings))], 0
        self.links = 0
        sheet.freeze_panes = "A2"
        for letter, heading in zip(self._letters, headings, strict=True):
            sheet.column_dimensions[letter].width = _WIDTHS.get(heading, min(max(len(heading) + 5, 12), 40))
        cells = list(map(self.cell, headings))
        for cell in cells:
            cell.font = Font(bold=True)
        self.append(cells)

    def cell(self, value: Any) -> Any:
        """Text stays text, also when somebody edits it."""
        from openpyxl.cell import WriteOnlyCell

        if not isinstance(value, str):
            return WriteOnlyCell(self._sheet, value)
        cell = WriteOnlyCell(self._sheet, _LIKE_AN_ESCAPE.sub("_x005F_", _NOT_IN_XML.sub(_as_code, value)))
        cell.data_type = "s"
        if formulas.guard(value) != value:
            cell.quotePrefix = True
        return cell

    def append(self, cells: Sequence[Any]) -> None:
        self._sheet.append(cells)
        self.rows += 1

    def add_filter(self) -> None:
        self._sheet.auto_filter.ref = f"A1:{self._letters[-1]}{self.rows}"
