"""Opens a file of labels: holds it to the size limit, and tells text from a workbook. Does not import TensorFlow."""

import gzip
import io
import json
import logging
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from tfcount.errors import TfcountError, first_line

MAX_BYTES = 2**30
MAX_WORKBOOK_BYTES = 2**28  # Unzipped. Its XML takes far longer to parse than text.

_CHUNK = 2**20
_NOT_WESTERN = r"[\x00\ufffd]|[^\x00-\x7f]{4}"
_SAVE = "Save it as .xlsx, or as CSV in UTF-8."
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an .xls workbook, or one with a password",
    b"PAR1\x15": "a Parquet file",
    b"%PDF-": "a PDF file",
    b"{\\rtf": "rich text (.rtf)",
}
_OTHER_ZIPS = {
    "content.xml": "an OpenDocument file (.ods)",
    "xl/workbook.bin": "a binary workbook (.xlsb)",
    "Index/Document.iwa": "a Numbers document",
    "word/document.xml": "a Word document",
}

_log = logging.getLogger(__name__)


def read(path: Path) -> str | bytes:
    """The file's text, or the bytes of an xlsx workbook. It may be gzipped, or a pipe."""
    try:
        _check_size(path, path.stat().st_size)
        with path.open("rb") as file:
            content = b"".join(_chunks(path, file))
        if content.startswith(b"\x1f\x8b"):
            for _ in _chunks(path, gzip.GzipFile(fileobj=io.BytesIO(content))):
                pass  # Measured first, so that a small file that unpacks past the limit takes no memory.
            content = gzip.decompress(content)
    except (OSError, EOFError, zlib.error) as error:
        raise TfcountError(f"{path}: {first_line(error)}.") from error
    if content.startswith(b"PK\x03\x04"):
        _check_workbook(path, content)
        return content
    for start, kind in _OTHER_FORMATS.items():
        if content.startswith(start):
            raise TfcountError(f"{path}: this is {kind}, which is not supported. {_SAVE}")
    return _decode(path, content)


def read_text(path: Path) -> str:
    if isinstance(content := read(path), bytes):
        raise TfcountError(f"{path}: this is a workbook, and a text file is needed here. Save it as CSV in UTF-8.")
    return content


def _chunks(path: Path, file: io.BufferedIOBase) -> Iterator[bytes]:
    size = 0
    while chunk := file.read(_CHUNK):
        _check_size(path, size := size + len(chunk))
        yield chunk


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise TfcountError(f"{path}: it holds more than the limit of {MAX_BYTES / 2**30:g} GiB. Split it.")


def _check_workbook(path: Path, content: bytes) -> None:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            names = archive.namelist()
            if "xl/workbook.xml" not in names:
                kind = next((kind for name, kind in _OTHER_ZIPS.items() if name in names), None)
                cause = f"{kind}, which is not supported. {_SAVE}" if kind else "a zip file. Unzip it."
                raise TfcountError(f"{path}: this is {cause}")
            if sum(entry.file_size for entry in archive.infolist()) > MAX_WORKBOOK_BYTES:
                limit = f"{MAX_WORKBOOK_BYTES / 2**20:g} MiB"
                raise TfcountError(
                    f"{path}: unzipped, it is larger than a workbook's limit of {limit}. Save it as CSV."
                )
            if damaged := archive.testzip():  # Also catches a part that is larger than it says, a chunk at a time.
                raise zipfile.BadZipFile(f"{damaged} is damaged")
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError) as error:
        raise TfcountError(f"{path}: not a whole .xlsx workbook ({first_line(error)}).") from error


def _decode(path: Path, content: bytes) -> str:
    encoding = json.detect_encoding(content)
    try:
        return content.decode(encoding)
    except UnicodeDecodeError as error:
        where = f"{path}, line {_line_after(error.object[: error.start].decode(error.encoding))}"
        text = content.decode("cp1252", "replace")
        # Any bytes pass for Windows-1252. These are the marks of damaged UTF-8, of binary files and of other scripts.
        if encoding != "utf-8" or not content.decode(errors="ignore").isascii() or re.search(_NOT_WESTERN, text):
            name = "UTF-8 or Windows-1252" if encoding == "utf-8" else encoding.upper().removesuffix("-SIG")
            raise TfcountError(f"{where}: not {name} text. Save it in UTF-8.") from error
        before, after = text[: error.start][-20:], text[error.start + 1 :][:20]
        word = re.split(r"\W", before)[-1] + text[error.start] + re.split(r"\W", after)[0]
        _log.warning('%s: not UTF-8, so read as Windows-1252. If "%s" is wrong, save it in UTF-8.', where, word)
        return text


def _line_after(text: str) -> int:
    return 1 + text.count("\n") + text.count("\r") - text.count("\r\n")
