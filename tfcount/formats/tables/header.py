"""Finds a table's header among its first rows, below any title."""

import dataclasses
import itertools
import reprlib
from collections.abc import Iterable, Sequence

from tfcount.errors import TfcountError

ROWS_SEARCHED = 20


@dataclasses.dataclass(frozen=True)
class Candidate:
    """A row that may be the header, with its number from 1. `delimiter` is what split a line of text into `cells`."""

    where: str
    number: int
    cells: Sequence[object]
    delimiter: str = ""

    @property
    def headings(self) -> list[str]:
        """A column before the last heading that has none goes by its number."""
        width = self.width
        return [str(cell).strip() or (f"column {n}" if n < width else "") for n, cell in enumerate(self.cells, 1)]

    @property
    def names(self) -> list[str]:
        return [str(cell).strip().lower() for cell in self.cells]

    @property
    def width(self) -> int:
        """The width reaches to the last cell that is not blank."""
        return max((number for number, name in enumerate(self.names, 1) if name), default=0)


def find(candidates: Iterable[Candidate], columns: Sequence[str]) -> Candidate | None:
    """Returns the first candidate that has all of `columns`."""
    for candidate in candidates:
        if set(columns) <= set(names := candidate.names):
            for name, following in itertools.pairwise(sorted(filter(None, names))):
                if name == following:
                    raise TfcountError(f'{candidate.where}: there are two columns named "{name}".')
            return candidate
    return None


def describe_nearest(candidates: Sequence[Candidate], columns: Sequence[str]) -> str:
    """Describes the row that is most like the header, after a space. It returns "" if no row is like one."""
    rows = [(candidate, list(filter(None, candidate.names))) for candidate in candidates]
    nearest, names = max(rows, key=lambda row: (len({*row[1]} & {*columns}), len(row[1]) > 1), default=(None, []))
    if nearest is None or (len(names) < 2 and not {*names} & {*columns}):
        return ""
    missing = next(column for column in columns if column not in names)
    return f' {nearest.where} has {", ".join(map(reprlib.repr, names[:10]))}, but no "{missing}".'
