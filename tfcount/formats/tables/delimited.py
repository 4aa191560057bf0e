"""Reads the rows of text that is split at commas, tabs or semicolons."""

import csv
import io
import itertools
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from tfcount.errors import TfcountError, first_line
from tfcount.formats.tables import header
from tfcount.formats.tables.rows import Row

_DELIMITERS = ",\t;"

_log = logging.getLogger(__name__)


def read(path: Path, text: str, columns: Sequence[str]) -> Iterator[Row]:
    if not (found := header.find(top := top_lines(path, text), columns)):
        nearest = header.describe_nearest(top, columns)
        raise TfcountError(f"{path}: expected JSON, or a table with the columns {' and '.join(columns)}.{nearest}")
    names, width, first, warned = found.names, found.width, found.number + 1, False
    advice = f"Quote text that has {found.delimiter!r}."
    below = itertools.islice(io.StringIO(text, newline=""), found.number, None)
    reader = csv.reader(below, delimiter=found.delimiter, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            where, first = f"{path}, line {first}", found.number + reader.line_num + 1
            if any(cell.strip() for cell in cells[len(names) :]):
                yield Row(where, {}, f"{len(cells)} cells under {len(names)} headings. {advice}")
            elif any(cell.strip() for cell in cells):
                if not warned and (warned := any(cell.strip() for cell in cells[width:])):
                    _log.warning("%s: a cell after the last heading is ignored. %s", where, advice)
                yield Row(where, {name: cell.strip() for name, cell in zip(names, cells, strict=False)})
    except csv.Error as error:
        raise TfcountError(
            f'{path}, line {first}: not valid CSV ({first_line(error)}). A cell that starts with " must end with one, '
            f"and double those inside it. No cell may have more than {csv.field_size_limit():,} characters."
        ) from error


def top_lines(path: Path, text: str) -> list[header.Candidate]:
    """Splits each of the first lines that are not blank at each delimiter.

    The right delimiter is the one that gives the wanted columns. `csv.Sniffer` does not know them, and takes the
    comma in `image;question;size, cm;notes, if any`.
    """
    lines = enumerate(io.StringIO(text, newline=""), 1)
    filled = ((number, line) for number, line in lines if line.strip(f"{_DELIMITERS} \r\n"))
    candidates = []
    for (number, line), delimiter in itertools.product(itertools.islice(filled, header.ROWS_SEARCHED), _DELIMITERS):
        cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True), [])
        candidates.append(header.Candidate(f"{path}, line {number}", number, cells, delimiter))
    return candidates
