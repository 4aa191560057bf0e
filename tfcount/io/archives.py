"""Reads files as they are downloaded: plain, gzipped, or inside a zip. Does not import TensorFlow."""

import contextlib
import dataclasses
import functools
import gzip
import json
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO, Any

import ijson

from tfcount.errors import TfcountError, first_line
from tfcount.io import paths

READ_ERRORS = (OSError, EOFError, zlib.error, zipfile.BadZipFile, NotImplementedError)
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"


@dataclasses.dataclass(frozen=True)
class Member:
    """A file, or the one named `inner` in the zip at `path`."""

    path: Path
    inner: str = ""

    def __str__(self) -> str:
        return f"{self.path}/{self.inner}" if self.inner else str(self.path)

    @property
    def name(self) -> str:
        """In lower case, and without ".gz"."""
        return PurePosixPath(self.inner or self.path.name).name.lower().removesuffix(".gz")

    @contextlib.contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The uncompressed bytes. A failure to read them names the file."""
        try:
            with contextlib.ExitStack() as stack:
                file: Any
                if self.inner:
                    file = stack.enter_context(_zip(self.path).open(self.inner))
                else:
                    file = stack.enter_context(self.path.open("rb"))
                if file.peek(2)[:2] == b"\x1f\x8b":
                    file = stack.enter_context(gzip.open(file))
                if file.peek(3)[:3] == _BYTE_ORDER_MARK:
                    file.read(3)
                yield file
        except READ_ERRORS as error:
            raise TfcountError(f"{self}: cannot be read ({first_line(error)}).") from error

    def items(self, prefix: str) -> Iterator[Any]:
        """The JSON values at an ijson `prefix`, one at a time, so that a file of any size fits in memory."""
        with self.open() as file:
            try:
                yield from ijson.items(file, prefix, use_float=True)
            except (ijson.JSONError, UnicodeDecodeError) as error:
                raise TfcountError(f"{self}: not valid JSON ({first_line(error).rstrip('.')}).") from error

    def json(self) -> Any:
        with self.open() as file:
            content = file.read()
        try:
            return json.loads(content)
        except ValueError as error:
            raise TfcountError(f"{self}: not valid JSON ({first_line(error)}).") from error

    def start(self, size: int = 2**16) -> bytes:
        with self.open() as file:
            return file.read(size)


def members(path: Path, depth: int = 1) -> list[Member]:
    """The file at `path`, what that zip holds, or the same for each file in that folder, down to `depth`.

    A file that is there both zipped and unzipped is given once.
    """
    if not path.exists():
        raise TfcountError(f"{path}: no such file or folder.")
    levels = (path.glob("/".join(["[!.]*"] * level)) for level in range(1, depth + 1))
    files = sorted(file for level in levels for file in level if file.is_file()) if path.is_dir() else [path]
    plain = [Member(file) for file in files if file.suffix.lower() != ".zip"]
    names = {member.name for member in plain}
    zipped = (member for file in files if file.suffix.lower() == ".zip" for member in _in_zip(file))
    return [*plain, *(member for member in zipped if member.name not in names)]


def only_member(path: Path, what: str) -> Member:
    if path.is_dir() or len(found := members(path)) != 1:
        raise TfcountError(f"{path}: name the one file of {what}. It may be gzipped, or alone in a zip.")
    return found[0]


def _zip(path: Path) -> zipfile.ZipFile:
    status = path.stat()
    return _kept_open(path.resolve(), (status.st_ino, status.st_mtime_ns, status.st_size))


@functools.lru_cache(maxsize=4)
def _kept_open(path: Path, version: object) -> zipfile.ZipFile:
    """Opening a zip reads its whole list of files, which is too slow to do for each of them."""
    return zipfile.ZipFile(path.open("rb") if paths.is_url(path) else path)


def _in_zip(path: Path) -> list[Member]:
    try:
        names = sorted(entry.filename for entry in _zip(path).infolist() if not entry.is_dir())
    except READ_ERRORS as error:
        raise TfcountError(f"{path}: not a whole zip file ({first_line(error)}). Download it again.") from error
    return [Member(path, name) for name in names if not PurePosixPath(name).name.startswith(".")]
