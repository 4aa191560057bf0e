"""Opens files as they are downloaded: plain, gzipped, or inside a zip. It does not import TensorFlow."""

import contextlib
import dataclasses
import functools
import gzip
import io
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from tfcount.errors import TfcountError, first_line
from tfcount.io import paths

READ_ERRORS = (OSError, EOFError, zlib.error, zipfile.BadZipFile, NotImplementedError)
MAX_BYTES = 2**30
MAX_RATIO = 50  # Real JSON packs to between a third and a twentieth.

_CHUNK_BYTES = 2**20


@dataclasses.dataclass(frozen=True)
class Member:
    """A file, or the one named `inner` in the zip at `path`."""

    path: Path
    inner: str = ""

    def __str__(self) -> str:
        return f"{self.path}/{self.inner}" if self.inner else str(self.path)

    @property
    def name(self) -> str:
        """The name is in lower case, and without ".gz"."""
        return PurePosixPath(self.inner or self.path.name).name.lower().removesuffix(".gz")

    @contextlib.contextmanager
    def open(self) -> Iterator[io.BufferedReader]:
        """Opens the uncompressed bytes. A failure to read them names the file."""
        try:
            with contextlib.ExitStack() as stack:
                file: Any
                if self.inner:
                    file = stack.enter_context(_zip(self.path).open(self.inner))
                else:
                    file = stack.enter_context(self.path.open("rb"))
                # xopen trusts the suffix, and browsers unpack a .gz without renaming it.
                if file.peek(2)[:2] == b"\x1f\x8b":
                    file = stack.enter_context(gzip.open(file))
                yield file
        except READ_ERRORS as error:
            raise TfcountError(f"{self}: cannot be read ({first_line(error)}).") from error

    def read_bytes(self, is_data_set: bool = False, limit: int | None = None) -> bytes:
        """Returns the uncompressed bytes, if they are within the limit of `check_size`."""
        self.check_size(is_data_set, limit := min(limit or MAX_BYTES, MAX_BYTES))
        content, is_limited = io.BytesIO(), not (is_data_set and self.path.is_file())
        with self.open() as file:
            while chunk := file.read(_CHUNK_BYTES):
                content.write(chunk)
                if is_limited and content.tell() > limit:  # A pipe cannot be measured first.
                    raise self._too_large(limit, "")
        return content.getvalue()

    def check_size(self, is_data_set: bool = False, limit: int | None = None) -> None:
        """Refuses more than the `limit`, which takes no memory. A data set may have more, unless it is a bomb."""
        if not self.path.is_file():
            return
        limit = limit or MAX_BYTES
        with self.open() as file:
            stored = _zip(self.path).getinfo(self.inner).compress_size if self.inner else self.path.stat().st_size
            file.seek(max(limit, MAX_RATIO * stored if is_data_set else 0))
            if file.read(1):
                raise self._too_large(limit, f", and over {MAX_RATIO} times its packed size" if is_data_set else "")

    def _too_large(self, limit: int, more: str) -> TfcountError:
        advice = "If it is sound, unpack" if more else "Split"
        return TfcountError(f"{self}: it holds more than the limit of {limit / 2**20:,g} MiB{more}. {advice} it.")


def members(path: Path, depth: int = 1) -> list[Member]:
    """Lists the file at `path`, what that zip holds, or the same for each file in that folder, down to `depth`.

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
