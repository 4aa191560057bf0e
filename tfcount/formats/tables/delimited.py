"""Reads the rows of text that is split at commas, tabs, semicolons or bars."""

import csv
import io
import itertools
import logging
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from tfcount.errors import TfcountError, first_line
from tfcount.formats.image_names import has_image_suffix
from tfcount.formats.tables import header
from tfcount.formats.tables.rows import Row

_DELIMITERS = ",\t;|"
_MOST_IN_A_CELL = 2**24  # Characters. The boxes that `count` writes for a crowd pass Python's own limit.
_MOST_IN_A_HEADER = 2**17
_QUOTING = 'A cell that starts with " must end with one, and double those inside it.'

_log = logging.getLogger(__name__)


def read(path: Path, text: str, columns: Sequence[str]) -> Iterator[Row]:
    if not (found := header.find(top := top_lines(path, text), columns)):
        nearest = header.describe_nearest(top, columns)
        raise TfcountError(f"{path}: expected JSON, or a table with the columns {' and '.join(columns)}.{nearest}")
    return below(path, text, found)


def below(path: Path, text: str, found: header.Candidate) -> Iterator[Row]:
    """Yields the rows under a header, which stands on line 0 if the text has none of its own."""
    csv.field_size_limit(max(csv.field_size_limit(), _MOST_IN_A_CELL))
    names, width, first, warned = found.names, found.width, found.number + 1, False
    advice, headings = f"Quote text that has {found.delimiter!r}.", found.headings
    lines = itertools.islice(io.StringIO(text, newline=""), found.number, None)
    # Flickr30k has a space after each bar, and its captions' quotation marks are only text.
    reader = csv.reader(lines, delimiter=found.delimiter, skipinitialspace=found.delimiter != "|", strict=True)
    try:
        for cells in reader:
            where, first = f"{path}, line {first}", found.number + reader.line_num + 1
            if any(_holds_rows(cell, found.delimiter) for cell in cells if "\n" in cell or "\r" in cell):
                yield Row(where, {}, f'a " opens a cell that takes in the rows down to line {first - 1}. {_QUOTING}')
            elif any(cell.strip() for cell in cells[len(names) :]):
                yield Row(where, {}, f"{len(cells)} cells under {len(names)} headings. {advice}")
            elif any(cell.strip() for cell in cells):
                if not warned and (warned := any(cell.strip() for cell in cells[width:])):
                    _log.warning("%s: a cell after the last heading is ignored. %s", where, advice)
                values = [sys.intern(cell.strip()) for cell in cells]  # Most cells repeat in many rows.
                fields = dict(zip(names, values, strict=False))
                as_written = fields if headings == names else dict(zip(headings, values, strict=False))
                yield Row(where, fields, as_written=as_written)
    except csv.Error as error:
        raise TfcountError(
            f"{path}, line {first}: not valid CSV ({first_line(error)}). {_QUOTING} "
            f"No cell may have more than {csv.field_size_limit():,} characters."
        ) from error


def _holds_rows(cell: str, delimiter: str) -> bool:
    """Tells the rows between two stray quotation marks from a text of several lines."""
    rows = [line.split(delimiter) for line in cell.splitlines() if delimiter in line.strip()]
    return any(delimiter == "\t" or any(has_image_suffix(part.strip()) for part in row) for row in rows)


def top_lines(path: Path, text: str) -> list[header.Candidate]:
    """Splits each of the first lines that are not blank at each delimiter.

    The right delimiter is the one that gives the wanted columns. `csv.Sniffer` does not know them, and takes the
    comma in `image;question;size, cm;notes, if any`.
    """
    lines = enumerate(io.StringIO(text, newline=""), 1)
    filled = ((number, line) for number, line in lines if line.strip(f"{_DELIMITERS} \r\n"))
    candidates = []
    for (number, line), delimiter in itertools.product(itertools.islice(filled, header.ROWS_SEARCHED), _DELIMITERS):
        cells = next(csv.reader([line[:_MOST_IN_A_HEADER]], delimiter=delimiter, skipinitialspace=True), [])
        candidates.append(header.Candidate(f"{path}, line {number}", number, cells, delimiter))
    return candidates
