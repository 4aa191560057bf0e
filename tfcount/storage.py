"""Files and folders that appear whole or not at all, and the versioned JSON that describes them."""

import contextlib
import json
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock

from tfcount.errors import TfcountError, first_line


@contextlib.contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yields a temporary path beside `path`, and renames it into place if the block succeeds."""
    temporary = path.with_name(f".{path.name}.partial")
    try:
        yield temporary
        with open(temporary, "rb+") as file:
            os.fsync(file.fileno())
        os.replace(temporary, path)
    except OSError as error:
        raise TfcountError(f"{path}: cannot be written ({first_line(error)}).") from error
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()


@contextlib.contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """The same for a folder. One that is already at `path` is kept until the new one is whole."""
    temporary, previous = path.with_name(f".{path.name}.partial"), path.with_name(f".{path.name}.previous")
    shutil.rmtree(temporary, ignore_errors=True)
    temporary.mkdir(parents=True)
    try:
        yield temporary
        if path.exists():
            shutil.rmtree(previous, ignore_errors=True)
            path.rename(previous)
        temporary.rename(path)
        shutil.rmtree(previous, ignore_errors=True)
    finally:
        shutil.rmtree(temporary, ignore_errors=True)


@contextlib.contextmanager
def exclusive(lock_file: Path, what: Path) -> Iterator[None]:
    """Keeps a second process from writing to `what`. The system frees the lock if this one dies."""
    lock = filelock.FileLock(lock_file, blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise TfcountError(f"{what}: another run is using it.") from None
    try:
        yield
    finally:
        lock.release()


def write_json(path: Path, content: Any) -> None:
    with atomic_file(path) as temporary:
        temporary.write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except OSError as error:
        raise TfcountError(f"{path}: {first_line(error)}.") from error
    except ValueError as error:
        raise TfcountError(f"{path}: not valid JSON ({first_line(error)}).") from error


def read_description(path: Path, kind: str, newest_version: int, keys: tuple[str, ...]) -> dict[str, Any]:
    """Reads the JSON file that describes a stored folder, which is a `kind` such as "model folder"."""
    if not path.is_file():
        cause = f"it has no {path.name}" if path.parent.exists() else "it does not exist"
        raise TfcountError(f"{path.parent}: not a {kind} ({cause}).")
    content = read_json(path)
    version = content.get("format_version") if isinstance(content, dict) else None
    if not isinstance(version, int):
        raise TfcountError(f"{path.parent}: not a {kind} ({path.name} has no format_version).")
    if version > newest_version:
        raise TfcountError(
            f"{path.parent}: this {kind} has format version {version}, and this tfcount reads up to "
            f"{newest_version}. Upgrade tfcount."
        )
    if missing := [key for key in keys if key not in content]:
        raise TfcountError(f"{path}: damaged (no {', '.join(missing)}).")
    return dict(content)
