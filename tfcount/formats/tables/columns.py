"""Says which columns a written table has, in which order, and what becomes of the input table's own."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

DRAWING = "drawing"
_OF_INPUT = "input_"


class Columns:
    """The columns of a table of answers.

    Args:
        own: The answers' keys. Programs read CSV by position, so it starts with them, in this order.
        shown: Those that a workbook, which is for people, has on its first sheet.
        others: The headings of the input table's further columns.
        named_by: How many of `shown` name the row. A workbook has `others` next.
    """

    def __init__(
        self,
        own: Sequence[str],
        shown: Sequence[str],
        others: Iterable[str] = (),
        has_drawings: bool = False,
        named_by: int = 1,
    ) -> None:
        first_spellings = dict[str, str]()
        for heading in others:
            first_spellings.setdefault(_folded(heading), heading.strip())
        self._headings, taken = dict[str, str](), {*own, DRAWING}
        for name, heading in first_spellings.items():
            while _folded(heading) in taken or (_folded(heading) != name and _folded(heading) in first_spellings):
                heading = _OF_INPUT + heading
            taken.add(_folded(heading))
            self._headings[name] = heading
        self.carried, drawing = list(self._headings.values()), [DRAWING] * has_drawings
        self.table_only = {DRAWING, *self.carried}
        self.in_csv = [*own, *drawing, *self.carried]
        self.in_workbook = [*shown[:named_by], *self.carried, *shown[named_by:], *drawing]

    def carry(self, others: Mapping[str, Any]) -> dict[str, Any]:
        """Puts an input row's further cells under their headings here."""
        return {self._headings[_folded(heading)]: cell for heading, cell in others.items()}


def _folded(heading: str) -> str:
    return heading.strip().lower()
