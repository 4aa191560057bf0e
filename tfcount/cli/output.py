"""Writes the rows of `count` and `caption` to the file that `--output` names."""

import contextlib
import csv
import io
import itertools
import json
import logging
import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from tfcount.errors import UsageError
from tfcount.formats.tables import formulas
from tfcount.io import storage
from tfcount.wording import quantity

RowWriter: TypeAlias = Callable[[dict[str, Any]], object]

_log = logging.getLogger("tfcount")


@contextlib.contextmanager
def row_writer(path: Path | None, columns: Sequence[str], done: str) -> Iterator[RowWriter]:
    """Writes rows as they come, so that an interrupted run keeps its answers.

    An earlier file is replaced only by a run that ends, and that answered something. Until then the rows go beside it.
    """
    if path is None:
        yield lambda row: None
        return
    if path.suffix.lower() not in (".jsonl", ".csv"):
        raise UsageError(f"--output must end in .jsonl or .csv, or .json for COCO results, not {path.name!r}.")
    with _locked(path), contextlib.ExitStack() as stack:
        target = path.resolve()
        table = _Table(_beside(target, path.suffix) if target.is_file() else path, columns)
        stack.callback(table.close)
        try:
            yield table.write
        except BaseException:
            if table.rows:
                earlier = "" if table.path == path else f" {path} is left as it was."
                _log.warning("%s has the first %s.%s", table.path, quantity(table.rows, "row"), earlier)
            raise
        stack.close()
        if table.path != path and table.answers:
            with storage.writing(path):
                shutil.copymode(target, table.path)
                table.path.replace(target)
        elif table.path != path:
            table.path.unlink(missing_ok=True)
            _log.warning("Nothing was %s, so %s is left as it was.", done, path)


@contextlib.contextmanager
def coco_writer(
    path: Path, to_entries: Callable[[dict[str, Any]], list[dict[str, Any]]], done: str
) -> Iterator[RowWriter]:
    """Writes COCO results once the run is whole, since a part of them would be scored as if the rest were misses."""
    answered: list[list[dict[str, Any]]] = []

    def write(row: dict[str, Any]) -> None:
        if "error" not in row:
            answered.append(to_entries(row))

    with _locked(path):
        yield write
    if not answered:
        _log.warning("Nothing was %s, so %s is %s.", done, path, "left as it was" if path.exists() else "not written")
        return
    lines = [json.dumps(entry) for entries in answered for entry in entries]
    if not lines:
        _log.warning("No object was found, so %s is an empty list, which pycocotools does not load.", path)
    with storage.atomic_file(path, is_shared=True) as temporary:
        temporary.write_text("[" + ",\n ".join(lines) + "]\n", encoding="utf-8")


@contextlib.contextmanager
def _locked(path: Path) -> Iterator[None]:
    with storage.writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
    with storage.exclusive(lock := path.with_name(f".{path.name}.lock"), path):
        try:
            yield
        finally:
            with contextlib.suppress(OSError):  # Windows removes it itself, once it is closed.
                lock.unlink()


def _beside(path: Path, suffix: str) -> Path:
    """Returns a name that is free, since an earlier interrupted run's rows may be there too."""
    names = (path.with_suffix(f".unfinished{number or ''}{suffix}") for number in itertools.count())
    return next(name for name in names if not name.exists())


class _Table:
    """A CSV or JSON Lines file, which is made at its first row and only ever holds whole rows."""

    def __init__(self, path: Path, columns: Sequence[str]) -> None:
        self.path, self._columns, self.rows, self.answers = path, columns, 0, 0
        self._file: io.FileIO | None = None
        self._size = 0

    def write(self, row: dict[str, Any]) -> None:
        content = self._as_text(row).encode(errors="backslashreplace")
        with storage.writing(self.path):
            self._file = self._file or io.FileIO(self.path, "w")
            try:
                left = memoryview(content)
                while left:
                    left = left[self._file.write(left) :]
            except OSError:
                with contextlib.suppress(OSError):  # A pipe cannot be cut.
                    self._file.truncate(self._size)
                raise
        self._size, self.rows, self.answers = (
            self._size + len(content),
            self.rows + 1,
            self.answers + ("error" not in row),
        )

    def close(self) -> None:
        if self._file:
            with storage.writing(self.path):
                self._file.close()
            if not self.rows and self.path.is_file():
                self.path.unlink()

    def _as_text(self, row: dict[str, Any]) -> str:
        if self.path.suffix.lower() != ".csv":
            return json.dumps(row) + "\n"
        writer = csv.DictWriter(text := io.StringIO(), self._columns)
        if not self.rows:
            text.write("\ufeff")  # Excel needs the byte order mark.
            writer.writeheader()
        writer.writerow({column: _cell(value) for column, value in row.items()})
        return text.getvalue()


def _cell(value: Any) -> str:
    if not isinstance(value, str):
        return json.dumps(value)
    return formulas.guard(value)
