"""Turns bytes into text: UTF-8, UTF-16 or UTF-32, or else Windows-1252 with a warning."""

import codecs
import functools
import io
import itertools
import json
import logging
import re
from collections.abc import Iterator

from tfcount.errors import TfcountError

_CHUNK_BYTES = 2**20
_NOT_WESTERN = re.compile(r"[\x00\ufffd]|[^\x00-\x7f]{4}")

_warn_once = functools.cache(logging.getLogger(__name__).warning)  # A command may read one file twice.


def chunks(file: io.BufferedIOBase, name: object) -> Iterator[str]:
    """Yields the text of a stream in one pass, so that it may be a pipe, or larger than memory.

    charset-normalizer would need the whole file, and takes other scripts and damaged UTF-8 for Windows-1252.
    """
    first = file.read(_CHUNK_BYTES)
    encoding = json.detect_encoding(first)
    decoder, line, may_be_western = codecs.getincrementaldecoder(encoding)(), 1, encoding == "utf-8"
    blocks = itertools.chain([first], iter(lambda: file.read(_CHUNK_BYTES), b""), [b""])
    try:
        for block in blocks:
            yield (text := decoder.decode(block, final=not block))
            line, may_be_western = line + _line_breaks(text), may_be_western and text.isascii()
    except UnicodeDecodeError as error:
        where = f"{name}, line {line + _line_breaks(error.object[: error.start].decode(error.encoding))}"
        for block in itertools.chain([error.object], blocks):
            text = block.decode("cp1252", "replace")
            # Any bytes pass for Windows-1252. These are the marks of damaged UTF-8, binary files and other scripts.
            if not may_be_western or not block.decode(errors="ignore").isascii() or _NOT_WESTERN.search(text):
                tried = "UTF-8 or Windows-1252" if encoding == "utf-8" else encoding.upper().removesuffix("-SIG")
                raise TfcountError(f"{where}: not {tried} text. Save it in UTF-8.") from error
            yield text
        word = _word_at(error.object.decode("cp1252"), error.start)
        _warn_once('%s: not UTF-8, so read as Windows-1252. If "%s" is wrong, save it in UTF-8.', where, word)


def skim(file: io.BufferedReader) -> io.TextIOWrapper:
    """Opens a stream in which only certain words are looked up, so that a damaged one merely goes unfound."""
    return io.TextIOWrapper(file, json.detect_encoding(file.peek(4)), errors="replace", newline="\n")


def _line_breaks(text: str) -> int:
    return text.count("\n") + text.count("\r") - text.count("\r\n")


def _word_at(text: str, index: int) -> str:
    return re.split(r"\W", text[:index][-20:])[-1] + text[index] + re.split(r"\W", text[index + 1 :][:20])[0]
