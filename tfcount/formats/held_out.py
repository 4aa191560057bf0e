"""Keeps a data set's dev and test splits out of training, unless `--split` asks for them."""

import logging
import re
from collections.abc import Collection

from tfcount.errors import TfcountError

ALL = "all"  # As a value of --split
DEV_NAMES = ("dev", "val", "valid", "validation")

_HELD_OUT = re.compile(
    rf"(?:test(?:ing)?|eval(?:uation)?|hold[ _-]?out|{'|'.join(DEV_NAMES)})(?![a-z]).*", re.IGNORECASE
)

_log = logging.getLogger(__name__)


def is_held_out(split: str) -> bool:
    return bool(_HELD_OUT.fullmatch(split.strip()))


def left_out(splits: Collection[str], where: object) -> list[str]:
    """Returns those of the `splits` that are not used without --split. Labels in no split count as the split ""."""
    held = sorted(filter(is_held_out, splits))
    if len(set(splits)) < 2 or not held:
        return []
    if len(held) == len(set(splits)):
        raise TfcountError(f"{where} has the splits {', '.join(held)}. Name one with --split, or give --split={ALL}.")
    _log.warning("%s: left out %s, which --split=NAME gives alone and --split=%s adds.", where, " and ".join(held), ALL)
    return held
