"""Turns bytes into text. It is UTF-8, UTF-16 or UTF-32, or else Windows-1252, which Excel saves, with a warning."""

import functools
import io
import json
import logging
import re

from tfcount.errors import TfcountError

_warn_once = functools.cache(logging.getLogger(__name__).warning)  # A command may read one file twice.


def decode(content: bytes, name: object) -> str:
    """Guesses nothing from the text: charset-normalizer takes some short, valid UTF-8 tables for Windows-1252."""
    encoding = json.detect_encoding(content)
    try:
        return content.decode(encoding)
    except UnicodeDecodeError as error:
        where = f"{name}, line {len((error.object[: error.start].decode(error.encoding) + '.').splitlines())}"
        text = content.decode("cp1252", "replace")
        # Western words have an accent here and there. A run of them is another script in its own code page.
        if encoding != "utf-8" or re.search(r"[\0\ufffd]|[\xc0-\xff]{4}", text):
            raise TfcountError(f"{where}: not {error.encoding.upper()} text. Save it in UTF-8.") from error
    word = next(re.finditer(r"\w{0,20}[^\x00-\x7f]+\w{0,20}", text))[0][:60]
    _warn_once('%s: not UTF-8, so read as Windows-1252. If "%s" is wrong, save it in UTF-8.', where, word)
    return text


def stream(file: io.BufferedReader, errors: str = "strict") -> io.TextIOWrapper:
    """Opens a data set's file, which may be larger than memory. It is read once, so it has to be in a UTF."""
    return io.TextIOWrapper(file, json.detect_encoding(file.peek(4)), errors, newline="\n")
