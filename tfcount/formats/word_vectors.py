"""Reads word vectors in GloVe's text format."""

import re
from collections.abc import Collection
from pathlib import Path

import numpy as np

from tfcount.errors import TfcountError
from tfcount.io import archives, decoding

_USUAL_WIDTH = 300


def read(path: Path, words: Collection[str], width: int | None = None) -> dict[str, np.ndarray]:
    """Returns the vectors of those lower-case `words` that the file has. In a zip with several widths, `width` picks.

    A cased file's lower-case entry wins, and otherwise its first one with those letters, which is the commonest.
    """
    member, wanted = _choose(path, width or _USUAL_WIDTH), set(words)
    vectors, length = dict[str, np.ndarray](), 0
    with member.open() as file, decoding.stream(file, "replace") as lines:  # word2vec cuts words in mid-character.
        for number, whole in enumerate(lines, 1):
            line = whole.rstrip("\r\n ")
            if not line or (number == 1 and re.fullmatch("[0-9]+ [0-9]+", line)):  # word2vec's and fastText's header
                continue
            if not length and not (length := _numbers_at_end(line)):
                raise TfcountError(f"{member}, line {number}: not a word followed by numbers, as in GloVe's files.")
            if width not in (None, length):
                raise TfcountError(
                    f"{member}: its vectors have length {length}. Set --config.embedding_units={length}."
                )
            if line.partition(" ")[0].lower() not in wanted:
                continue
            token, *values = line.rsplit(" ", length)  # Some tokens of GloVe 840B have spaces in them.
            if token in wanted or (token.lower() in wanted and token.lower() not in vectors):
                vectors[token.lower()] = _vector(values, length, f"{member}, line {number}")
    if not length:
        raise TfcountError(f"{member}: the file is empty.")
    return vectors


def _choose(path: Path, width: int) -> archives.Member:
    found = archives.members(path)
    if len(found) > 1:
        found = [member for member in found if member.name.endswith((".txt", ".vec"))]
    fitting = found if len(found) == 1 else [member for member in found if f".{width}d." in member.name]
    if len(fitting) != 1:
        held = ", ".join(member.name for member in found) or "none"
        raise TfcountError(f"{path}: cannot tell which file has the vectors of length {width} (it holds {held}).")
    return fitting[0]


def _numbers_at_end(line: str) -> int:
    fields = line.split(" ")[:0:-1]
    is_number = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?").fullmatch
    return next((index for index, field in enumerate(fields) if not is_number(field)), len(fields))


def _vector(values: list[str], length: int, where: str) -> np.ndarray:
    try:
        vector = np.array(values, np.float32)
    except ValueError:
        vector = np.zeros(0, np.float32)
    if len(vector) != length or not np.isfinite(vector).all():
        raise TfcountError(f"{where}: expected a word and {length} numbers.")
    return vector
