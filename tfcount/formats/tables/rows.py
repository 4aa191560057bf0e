"""Defines a table's row, and how its cells are read."""

import ast
import contextlib
import dataclasses
import json
import logging
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from tfcount.errors import TfcountError
from tfcount.formats.image_names import with_slashes
from tfcount.io.json_files import RepeatedKey
from tfcount.wording import quantity

_PROBLEMS_SHOWN = 5
_STRING = r"""(?:'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+")"""
_STRINGS = re.compile(rf"[\[({{]\s*{_STRING}(?:[\s,]++{_STRING})*+[\s,]*+[\])}}]")

_Value = TypeVar("_Value")

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True, repr=False)
class Unusable:
    """A workbook's cell that is neither text nor a number is an error only in a column that is read."""

    description: str

    def __repr__(self) -> str:
        return self.description


@dataclasses.dataclass(frozen=True, slots=True)
class Formatted:
    """A workbook cell's value, of its own type, with how it is shown."""

    value: Any
    number_format: str = "General"


@dataclasses.dataclass(frozen=True, slots=True)
class Row:
    """`where` names the file and the line. `problem` says why a row has no `fields`, whose keys are in lower case.

    `as_written` has the cells under their own headings, and those of a workbook as `Formatted`.
    """

    where: str
    fields: dict[str, Any]
    problem: str = ""
    as_written: dict[str, Any] = dataclasses.field(default_factory=dict, compare=False)

    def text(self, column: str, may_be_empty: bool = False) -> str:
        """Returns a cell's text. Like the methods below, it raises `ValueError` with the cause."""
        if self.problem:
            raise ValueError(self.problem)
        value = self.fields.get(column)
        if value is None or (isinstance(value, str) and not value.strip() and not may_be_empty):
            raise ValueError(f'"{column}" is missing{"" if may_be_empty else " or empty"}.')
        if not isinstance(value, str) or re.search(r"[\x00\ud800-\udfff]", value):
            raise ValueError(f'"{column}" must be text, not {quote(value)}.')
        return value

    def check_usable(self, column: str) -> None:
        """Refuses a workbook's error or date in an optional column, where it would pass unnoticed."""
        if isinstance(value := self.fields.get(column), Unusable | RepeatedKey):
            raise ValueError(f'"{column}" must be text or a number, not {value!r}.')

    def image(self) -> str:
        return with_slashes(self.text("image").strip())

    def identifier(self, column: str) -> int | str | None:
        """Returns an optional id. In CSV a number arrives as text."""
        value = self.fields.get(column)
        if value is None or type(value) is int:
            return value
        # pandas writes a column of whole numbers with gaps as floats.
        if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
            return int(value)
        text = self.text(column, may_be_empty=True).strip()
        return int(text) if re.fullmatch(r"0|[1-9][0-9]{0,17}", text) else text or None


def quote(value: object) -> str:
    """Shortens a cell's value for a message."""
    return text if len(text := repr(value)) <= 100 else f"{text[:100]} ..."


def list_in(cell: Any) -> Any:
    """Returns the list that a cell's text spells, in JSON or as Python or NumPy prints it, or else the cell itself."""
    for parse in (json.loads, _python_value) if isinstance(cell, str) else ():
        with contextlib.suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            if isinstance(value := parse(cell), list):
                return value
    return cell


def _python_value(text: str) -> Any:
    """NumPy puts no commas between strings, and Python would join them into one."""
    if _STRINGS.fullmatch(text):
        return [ast.literal_eval(string) for string in re.findall(_STRING, text)]
    return ast.literal_eval(text)


def without_failures(rows: Iterable[Row], column: str) -> Iterator[Row]:
    """`--output` has a row with an error, and nothing in `column`, for an input that could not be answered."""
    for row in rows:
        if row.fields.get("error") and row.fields.get(column) in (None, ""):
            _log.warning("%s: left out, since it has an error instead of a %s.", row.where, column)
        else:
            yield row


def convert_all(rows: Iterable[Row], convert: Callable[[Row], _Value]) -> list[_Value]:
    """Refuses the table, and names its first few bad rows, if `convert` raises `ValueError` for any."""
    values, problems = [], []
    for row in rows:
        try:
            values.append(convert(row))
        except ValueError as error:
            problems.append(f"{row.where}: {error}")
    if problems:
        unshown = len(problems) - _PROBLEMS_SHOWN
        more = [f"... and {quantity(unshown, 'more row')}."] if unshown > 0 else []
        raise TfcountError("\n".join(problems[:_PROBLEMS_SHOWN] + more))
    return values
