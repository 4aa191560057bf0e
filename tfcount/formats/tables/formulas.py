"""Keeps a spreadsheet from running a cell as a formula, and reads such a cell back."""

import dataclasses
import re

from tfcount.formats.tables.rows import Row

_FORMULA = re.compile(r"'*(\s*[=+\-@]|[\t\r])")  # Text that looks guarded is guarded again, so that it comes back.


def guard(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text


def unguard(row: Row) -> Row:
    """A table that tfcount wrote has an "error" column. In any other, only an image's name loses its guard."""
    names = row.fields if "error" in row.fields else row.fields.keys() & {"image"}
    cells = ((name, row.fields[name]) for name in names)
    guarded = {name: cell[1:] for name, cell in cells if str(cell).startswith("'") and _FORMULA.match(cell, 1)}
    return dataclasses.replace(row, fields=row.fields | guarded) if guarded else row
