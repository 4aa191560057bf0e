"""Warns of tables that can be read, but probably not as their author meant."""

import logging
import os
import re
import unicodedata
from collections.abc import Sequence

from tfcount.formats.tables.rows import Row

_log = logging.getLogger(__name__)


def check_id_column(rows: Sequence[Row], column: str) -> None:
    """Taking "Question ID" for `question_id` would change the ids that existing records and result files go by."""
    for row in rows[:1]:
        for name in row.fields if column not in row.fields else ():
            if _letters(name) == _letters(column):
                _log.warning('%s: the column "%s" is ignored. To use its ids, name it %s.', row.where, name, column)


def check_splits(rows: Sequence[Row]) -> None:
    """`--split` takes a value to the letter, and would leave these rows out unnoticed."""
    first_rows = {str(row.fields.get("split", "")): row for row in reversed(rows) if not row.problem}
    blank = first_rows.pop("", None) or first_rows.pop("None", None)
    if blank and first_rows:
        _log.warning("%s: this row has no split, so no --split includes it.", blank.where)
    spellings = dict[str, str]()
    for split, row in first_rows.items():
        if (other := spellings.setdefault(_letters(split), split)) != split:
            _log.warning("%s: %a and %a are taken as different splits.", row.where, split, other)
            return


def check_paths(rows: Sequence[Row]) -> None:
    """Names the cause once, ahead of an error for each image that is not found."""
    for row in rows:
        image = str(row.fields.get("image", "")).strip()
        if os.name != "nt" and re.match(r'"?([A-Za-z]:[\\/]|\\\\)', image):
            _log.warning("%s: %s is a full Windows path. Make the paths relative to --images.", row.where, image)
            return
        if re.search(r"[\b\f\n\r\t]", image):
            _log.warning(r"%s: the path %r has a control character. In JSON, write \ as \\ or /.", row.where, image)
            return


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", text).lower())
