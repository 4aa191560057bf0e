"""Files and folders that appear whole or not at all, and the versioned JSON that describes them."""

import contextlib
import json
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar, cast

import filelock

from tfcount.errors import TfcountError, first_line
from tfcount.io import json_files, paths

_Description = TypeVar("_Description")


class WriteError(TfcountError):
    """A file or folder cannot be written, as on a full disk."""

    def __init__(self, path: object, cause: str) -> None:
        super().__init__(path, cause)
        self.path, self.cause = path, cause

    def __str__(self) -> str:
        return f"{self.path}: cannot be written ({self.cause})."


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    """Reports a failure in the block as one to write `path`, whatever temporary name it happened under."""
    try:
        yield
    except OSError as error:
        raise WriteError(path, first_line(error)) from error
    except WriteError as error:
        raise WriteError(path, error.cause) from error


@contextlib.contextmanager
def atomic_file(path: Path, is_shared: bool = False) -> Iterator[Path]:
    """Yields a temporary path beside `path`, and renames it into place if the block succeeds.

    With `is_shared`, several processes may do so at once. What a killed one leaves is then the caller's to remove.
    """
    temporary = _hidden(path, f"{secrets.token_hex(8)}.partial" if is_shared else "partial")
    try:
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            yield temporary
            _flush_file(temporary)
            temporary.replace(path)
            flush_folder(path.parent)
    finally:
        with contextlib.suppress(OSError, paths.FileSystemError):
            temporary.unlink()


def atomic_folder(path: Path, last: str | None = None) -> contextlib.AbstractContextManager[Path]:
    """Yields a temporary folder that then replaces `path`. The old one is kept until then: see `whole_folder`.

    The temporary folder is always local. To a URL its files are copied one by one, each whole, and so the file named
    `last` must be the one by which readers know the folder.
    """
    return _uploaded_folder(path, last) if paths.is_url(path) else _renamed_folder(path)


def whole_folder(path: Path) -> Path:
    """Where to read an `atomic_folder`. Replacing one takes two renames, and a kill may fall between them."""
    if paths.is_url(path) or path.exists() or not path.name:
        return path
    return previous if (previous := _hidden(path, "previous")).is_dir() else path


def recover_folder(path: Path) -> None:
    """Clears up after an `atomic_folder` that was cut short. Only the folder's one writer may call it."""
    if paths.is_url(path):
        return
    temporary, previous = _hidden(path, "partial"), _hidden(path, "previous")
    shutil.rmtree(temporary, ignore_errors=True)
    if previous.exists():
        previous.rename(temporary if path.exists() else path)  # So that it is never half removed under this name
        shutil.rmtree(temporary, ignore_errors=True)


@contextlib.contextmanager
def _renamed_folder(path: Path) -> Iterator[Path]:
    temporary = _hidden(path, "partial")
    with writing(path):
        recover_folder(path)
        try:
            temporary.mkdir(parents=True)
            yield temporary
            for entry in (*temporary.rglob("*"), temporary):
                (flush_folder if entry.is_dir() else _flush_file)(entry)
            if path.exists():
                path.rename(_hidden(path, "previous"))
            temporary.rename(path)
            flush_folder(path.parent)
        finally:
            recover_folder(path)


@contextlib.contextmanager
def _uploaded_folder(path: Path, last: str | None) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="tfcount-") as name:
        with writing(folder := Path(name)):
            yield folder
        with writing(path):
            files = (file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file())
            for file in sorted(files, key=lambda file: (file == last, file)):
                with atomic_file(path / file) as temporary:
                    temporary.write_bytes((folder / file).read_bytes())


def _hidden(path: Path, state: str) -> Path:
    return path.with_name(f".{path.name}.{state}")


def _flush_file(path: Path) -> None:
    """Some file systems report a full disk only now."""
    if not paths.is_url(path):
        with open(path, "rb+") as file:
            os.fsync(file.fileno())


def flush_folder(path: Path) -> None:
    """Makes the renames in it outlast a power cut, where the system can."""
    if not paths.is_url(path):
        with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
            stack.callback(os.close, descriptor := os.open(path, os.O_RDONLY))
            os.fsync(descriptor)


@contextlib.contextmanager
def exclusive(lock_file: Path, what: Path) -> Iterator[None]:
    """Makes the lock's folder, and keeps a second process from writing to `what`. A dead one's lock is freed.

    A URL gets no lock: gfile has none, and a marker file would outlive a killed run and block the next.
    """
    with writing(what):
        lock_file.parent.mkdir(parents=True, exist_ok=True)
    if paths.is_url(lock_file):
        yield
        return
    lock = filelock.FileLock(lock_file)
    with writing(what):
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            raise TfcountError(f"{what}: another run is using it.") from None
    try:
        yield
    finally:
        lock.release()


def write_json(path: Path, content: Any, is_shared: bool = False) -> None:
    with atomic_file(path, is_shared) as temporary:
        temporary.write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8")


def read_json(path: Path, kind: Any = Any) -> Any:
    """Reads a JSON file that tfcount or a backbone's makers wrote, and checks that it is of this type."""
    try:
        return json_files.convert(json.loads(path.read_bytes()), kind, path)
    except OSError as error:
        raise TfcountError(f"{path}: {first_line(error)}.") from error
    except (ValueError, RecursionError) as error:
        raise TfcountError(f"{path}: not valid JSON ({first_line(error)}).") from error


def read_description(path: Path, what: str, newest_version: int, kind: type[_Description]) -> _Description:
    """Reads the JSON file that describes a stored folder, such as a "model folder", and checks its type."""
    if not path.is_file():
        cause = f"it has no {path.name}" if path.parent.exists() else "it does not exist"
        raise TfcountError(f"{path.parent}: not a {what} ({cause}).")
    content = read_json(path)
    if not isinstance(content, dict) or not isinstance(content.get("format_version"), int):
        raise TfcountError(f"{path.parent}: not a {what} ({path.name} has no format_version).")
    check_version(content["format_version"], newest_version, path.parent, what)
    json_files.convert(content, kind, path)
    return cast(_Description, content)


def check_version(version: int, newest: int, where: object, what: str) -> None:
    if version > newest:
        raise TfcountError(
            f"{where}: this {what} has format version {version}, and this tfcount reads up to {newest}. "
            "Upgrade tfcount."
        )
