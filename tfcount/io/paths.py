"""Paths that may be URLs. A local one is a plain `pathlib.Path`; only a URL needs TensorFlow and its `tf.io.gfile`.

`etils.epath` has the same aim, but refuses any scheme outside a short list, such as `ram://` and `file://`.
"""

import contextlib
import dataclasses
import errno
import fnmatch
import io
import logging
import os
import posixpath
import re
import shutil
import sys
import tempfile
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path, PurePath, PurePosixPath
from typing import Any, NamedTuple, NoReturn, cast

from tfcount import startup
from tfcount.errors import TfcountError, first_line
from tfcount.types import PathLike

_URL = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+)://(.*)", re.DOTALL)  # One letter would be a Windows drive.
_BUFFER_BYTES, _COPY_BYTES = 2**16, 2**24
_FILE_ERRORS = {"NotFoundError": errno.ENOENT, "AlreadyExistsError": errno.EEXIST}
_SYSTEM_ERRORS = (errno.ENOSPC, errno.EFBIG, errno.EDQUOT, errno.EROFS, errno.EACCES, errno.EISDIR, errno.ENOTDIR)


class FileSystemError(TfcountError):
    """A file system cannot be reached. That says nothing of the file, which must not be skipped as damaged."""


def is_url(value: object) -> bool:
    return isinstance(value, RemotePath) or (isinstance(value, str) and bool(_URL.fullmatch(value)))


def parse(value: PathLike) -> Path:
    """A path or a URL. Give the result to `str` and use its methods: `open()`, `os` and `shutil` refuse a URL."""
    if isinstance(value, RemotePath):
        return cast(Path, value)
    if url := _URL.fullmatch(text := os.fspath(value)):
        return cast(Path, RemotePath(url[1], posixpath.normpath(url[2]) if url[2] else ""))
    return Path(os.path.expanduser(text))


def optional(value: PathLike | None) -> Path | None:
    return None if value is None else parse(value)


def one_or_more(values: PathLike | Sequence[PathLike]) -> list[PathLike]:
    return [values] if isinstance(values, str | os.PathLike) else list(values)


def local(value: PathLike | None, name: str) -> Path | None:
    """Parses the optional argument `name`, which cannot be a URL."""
    if is_url(value):
        raise TfcountError(f"{value}: {name} takes a local path, not a URL.")
    return optional(value or None)


def files_under(folder: Path, is_wanted: Callable[[str], bool], _above: tuple[Path, ...] = ()) -> Iterator[str]:
    """Yields the files at any depth whose names are wanted, relative to `folder` and with forward slashes.

    It follows a link to a folder, unless that leads back to a folder that the link is in.
    """
    if is_url(folder):  # A wanted name is taken for a file's, which saves a request for each.
        children = [(child.name, not is_wanted(child.name)) for child in folder.glob("*")]
    elif any(outer.is_relative_to(folder.resolve()) for outer in _above):
        return
    else:
        try:
            children = [(entry.name, os.path.isdir(entry)) for entry in os.scandir(folder)]
        except OSError as error:
            logging.getLogger(__name__).warning("%s: skipped (%s).", folder, first_line(error))
            return
    for name, is_folder in children:
        if is_folder:
            inside = files_under(folder / name, is_wanted, (*_above, folder.resolve()))
            yield from (f"{name}/{file}" for file in inside)
        elif is_wanted(name):
            yield name


def as_stored(path: Path) -> Path:
    """Finds a missing file under another Unicode form of its name. macOS stores "é" as "e" and an accent."""
    if str(path).isascii() or not path.name or path.parent == path or _exists(path):
        return path
    folder = as_stored(path.parent)
    forms = (folder / unicodedata.normalize(form, path.name) for form in ("NFC", "NFD"))
    return next(filter(_exists, (folder / path.name, *forms)), path)


def _exists(path: Path) -> bool:
    return path.exists() if is_url(path) else os.path.exists(path)  # This one takes any name, however long or odd.


@contextlib.contextmanager
def local_copy(file: Path) -> Iterator[Path]:
    """For a library that opens files itself. A local file is not copied."""
    if not is_url(file):
        yield file
        return
    with tempfile.TemporaryDirectory() as folder:
        with file.open("rb") as source, open(copy := Path(folder, file.name), "wb") as target:
            shutil.copyfileobj(source, target, _COPY_BYTES)
        yield copy


@contextlib.contextmanager
def os_errors(path: object) -> Iterator[None]:
    """Raises what TensorFlow reports of the file at `path` as the `OSError` that Python's own files would."""
    try:
        yield
    except Exception as error:
        if "tensorflow" not in sys.modules or not isinstance(error, sys.modules["tensorflow"].errors.OpError):
            raise
        named = (number for number in _SYSTEM_ERRORS if os.strerror(number) in str(error))
        if number := next(named, _FILE_ERRORS.get(type(error).__name__)):
            raise OSError(number, os.strerror(number), str(path)) from error
        raise FileSystemError(f"{path}: {first_line(error).rstrip('.')}.") from error


class _Status(NamedTuple):
    st_size: int
    st_mtime_ns: int
    st_ino: int = 0


@dataclasses.dataclass(frozen=True, order=True)
class RemotePath:
    """Stands in for a `pathlib.Path`, which would collapse the `//`. It has the methods that tfcount uses."""

    scheme: str
    location: str

    def __str__(self) -> str:
        return f"{self.scheme}://{self.location}"

    def __fspath__(self) -> NoReturn:
        raise TfcountError(f"{self}: a local path is needed here, not a URL.")

    def __truediv__(self, name: str | PurePath) -> "RemotePath":
        # Object stores take "." and ".." to the letter.
        return RemotePath(self.scheme, posixpath.normpath(posixpath.join(self.location, PurePath(name).as_posix())))

    @property
    def name(self) -> str:
        return posixpath.basename(self.location)

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix

    @property
    def parent(self) -> "RemotePath":
        return RemotePath(self.scheme, posixpath.dirname(self.location))

    def with_name(self, name: str) -> "RemotePath":
        return self.parent / name

    def relative_to(self, other: "RemotePath") -> PurePosixPath:
        return PurePosixPath(self.location).relative_to(other.location)

    def resolve(self) -> "RemotePath":
        return self

    absolute = resolve
    as_posix = __str__

    @property
    def _gfile(self) -> Any:
        startup.import_tensorflow()
        import tensorflow as tf

        if self.scheme not in (schemes := tf.io.gfile.get_registered_schemes()):
            known = ", ".join(f"{scheme}://" for scheme in sorted(schemes) if scheme)
            raise FileSystemError(f"{self}: TensorFlow has no file system for {self.scheme}:// (it has {known}).")
        return tf.io.gfile

    def exists(self) -> bool:
        with os_errors(self), contextlib.suppress(NotADirectoryError):
            return bool(self._gfile.exists(str(self)))
        return False

    def is_dir(self) -> bool:
        return self.exists() and bool(self._gfile.isdir(str(self)))  # isdir alone hides a failure to connect.

    def is_file(self) -> bool:
        return self.exists() and not self._gfile.isdir(str(self))

    def stat(self) -> _Status:
        with os_errors(self):
            status = self._gfile.stat(str(self))
        return _Status(status.length, status.mtime_nsec)

    def iterdir(self) -> Iterator["RemotePath"]:
        with os_errors(self):
            children = sorted({self / name for name in self._gfile.listdir(str(self)) if name.strip("/")})
        # ram:// lists the "2" of "out2" as if it were in "out".
        return (child for child in children if self.scheme != "ram" or child.exists())

    def glob(self, pattern: str) -> Iterator["RemotePath"]:
        """Without `**`. gfile's own would read any brackets in this path as part of the pattern."""
        first, _, rest = pattern.partition("/")
        for child in self.iterdir() if self.is_dir() else ():
            if fnmatch.fnmatchcase(child.name, first):
                yield from child.glob(rest) if rest else [child]

    def mkdir(self, parents: bool = False, exist_ok: bool = False) -> None:
        """Always as if both were true."""
        with os_errors(self):
            self._gfile.makedirs(str(self))

    def unlink(self, missing_ok: bool = False) -> None:
        with contextlib.suppress(FileNotFoundError) if missing_ok else contextlib.nullcontext(), os_errors(self):
            self._gfile.remove(str(self))

    def replace(self, target: "RemotePath") -> None:
        """For a file. No folder can be renamed in one step on an object store."""
        with os_errors(target):
            self._gfile.rename(str(self), str(target), overwrite=True)

    def open(self, mode: str) -> io.BufferedReader:
        if mode != "rb":
            raise ValueError(f'A URL opens only as "rb", not as {mode!r}.')
        return io.BufferedReader(_Reader(self), _BUFFER_BYTES)

    def read_bytes(self) -> bytes:
        with os_errors(self), self._gfile.GFile(str(self), "rb") as file:
            return bytes(file.read())

    def write_bytes(self, content: bytes) -> None:
        with os_errors(self), self._gfile.GFile(str(self), "wb") as file:
            file.write(content)

    def write_text(self, text: str, encoding: str, errors: str = "strict") -> None:
        self.write_bytes(text.encode(encoding, errors))


class _Reader(io.RawIOBase):
    """A `GFile` as the stream that gzip, zipfile and NumPy expect."""

    def __init__(self, path: RemotePath) -> None:
        self._path, self._size, self._position = path, path.stat().st_size, 0
        self._file = path._gfile.GFile(str(path), "rb")

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if (position := offset + (0, self._position, self._size)[whence]) < 0:
            raise OSError(errno.EINVAL, os.strerror(errno.EINVAL), str(self._path))
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        content = self._read(len(buffer))
        buffer[: len(content)] = content
        return len(content)

    def readall(self) -> bytes:
        return self._read(self._size)

    def _read(self, most: int) -> bytes:
        if (size := min(most, self._size - self._position)) <= 0:
            return b""
        with os_errors(self._path):
            self._file.seek(self._position)
            content = bytes(self._file.read(size))
        self._position += len(content)
        return content

    def close(self) -> None:
        if hasattr(self, "_file"):  # A stream that failed to open is closed too.
            self._file.close()
        super().close()
