"""Writes the rows of `count` and `caption` to the file that `--output` names."""

import contextlib
import itertools
import logging
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Protocol, TypeAlias

from tfcount.errors import UsageError
from tfcount.formats.tables.columns import Columns
from tfcount.formats.tables.line_writer import LineWriter
from tfcount.formats.tables.sheet_writer import SheetWriter
from tfcount.io import storage
from tfcount.wording import quantity

RowWriter: TypeAlias = Callable[[dict[str, Any]], object]

_log = logging.getLogger("tfcount")


@contextlib.contextmanager
def row_writer(path: Path | None, columns: Columns, done: str) -> Iterator[RowWriter]:
    """Writes rows as they come, so that an interrupted run keeps its answers.

    An earlier file is replaced only by a run that ends, and that answered something. Until then the rows go beside it.
    """
    if path is None:
        yield lambda row: None
        return
    if path.suffix.lower() not in (".xlsx", ".csv", ".jsonl"):
        raise UsageError(f"--output must end in .xlsx, .csv or .jsonl, or .json for COCO results, not {path.name!r}.")
    with _locked(path), contextlib.ExitStack() as stack:
        target, has_answer = path.resolve(), False
        kind = SheetWriter if path.suffix.lower() == ".xlsx" else LineWriter
        table = kind(_beside(target, path.suffix) if target.is_file() else path, columns)
        # A workbook exists only once it is closed, so a kill would lose every row.
        spare = LineWriter(_beside(target, ".csv"), columns) if kind is SheetWriter else None

        @stack.callback
        def close() -> None:
            if spare:
                spare.close()
            table.close()
            if spare:
                spare.path.unlink(missing_ok=True)

        def write(row: dict[str, Any]) -> None:
            nonlocal has_answer
            table.write(row)
            if spare:
                spare.write(row)
            has_answer |= "error" not in row

        try:
            yield write
        except BaseException:
            if table.rows:
                earlier = "" if table.path == path else f" {path} is left as it was."
                _log.warning("%s has the first %s.%s", table.path, quantity(table.rows, "row"), earlier)
            raise
        stack.close()
        if table.path != path and has_answer:
            with storage.writing(path):
                shutil.copymode(target, table.path)
                table.path.replace(target)
        elif table.path != path:
            table.path.unlink(missing_ok=True)
            _log.warning("Nothing was %s, so %s is left as it was.", done, path)


def is_dataset(table: Path | None) -> bool:
    return table is not None and table.name.lower().endswith(".coco.json")


def is_coco(table: Path | None, annotations: Path | None) -> bool:
    is_json = table is not None and table.suffix.lower() == ".json"
    if annotations and not is_json:
        raise UsageError("--annotations gives the ids for COCO results, so it needs --output=FILE.json.")
    return is_json


class WholeFile(Protocol):
    def add(self, row: dict[str, Any]) -> None: ...

    def text(self) -> str: ...


@contextlib.contextmanager
def coco_writer(path: Path, content: WholeFile, done: str) -> Iterator[RowWriter]:
    """Writes once the run is whole, since a part of it would be scored as if the rest were misses."""
    has_answer = False

    def write(row: dict[str, Any]) -> None:
        nonlocal has_answer
        if "error" not in row:
            content.add(row)
            has_answer = True

    with _locked(path):
        yield write
    if not has_answer:
        _log.warning("Nothing was %s, so %s is %s.", done, path, "left as it was" if path.exists() else "not written")
        return
    if (text := content.text()) == "[]\n":
        _log.warning("No object was found, so %s is an empty list, which pycocotools does not load.", path)
    with storage.atomic_file(path, is_shared=True) as temporary:
        temporary.write_text(text, encoding="utf-8")


@contextlib.contextmanager
def _locked(path: Path) -> Iterator[None]:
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
