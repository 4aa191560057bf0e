"""Writes the rows of `count` and `caption` to the file that `--output` names."""

import contextlib
import csv
import functools
import json
import logging
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from tfcount.errors import UsageError
from tfcount.formats.tables import formulas
from tfcount.io import storage

RowWriter: TypeAlias = Callable[[dict[str, Any]], object]

_log = logging.getLogger("tfcount")


@contextlib.contextmanager
def row_writer(path: Path | None, columns: Sequence[str], done: str) -> Iterator[RowWriter]:
    """Writes rows as they come, so that an interrupted run keeps its answers.

    Rows with errors wait for the first answer, so that a mistyped command does not wipe out earlier results.
    """
    if path is None:
        yield lambda row: None
        return
    if path.suffix.lower() not in (".jsonl", ".csv"):
        raise UsageError(f"--output must end in .jsonl or .csv, or .json for COCO results, not {path.name!r}.")
    with contextlib.ExitStack() as stack:
        table = functools.cache(lambda: stack.enter_context(_open_table(path, columns)))
        waiting: list[dict[str, Any]] = []

        def write(row: dict[str, Any]) -> None:
            waiting.append(row)
            if "error" not in row or table.cache_info().currsize or not path.exists():
                while waiting:
                    table()(waiting.pop(0))

        yield write
        if waiting:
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

    yield write
    if not answered:
        _log.warning("Nothing was %s, so %s is %s.", done, path, "left as it was" if path.exists() else "not written")
        return
    lines = [json.dumps(entry) for entries in answered for entry in entries]
    if not lines:
        _log.warning("No object was found, so %s is an empty list, which pycocotools does not load.", path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with storage.atomic_file(path) as temporary:
        temporary.write_text("[" + ",\n ".join(lines) + "]\n", encoding="utf-8")


@contextlib.contextmanager
def _open_table(path: Path, columns: Sequence[str]) -> Iterator[RowWriter]:
    is_csv = path.suffix.lower() == ".csv"
    path.parent.mkdir(parents=True, exist_ok=True)
    encoding = "utf-8-sig" if is_csv else "utf-8"  # Excel needs the byte order mark.
    with open(path, "w", buffering=1, encoding=encoding, errors="backslashreplace", newline="") as file:
        if is_csv:
            writer = csv.DictWriter(file, columns)
            writer.writeheader()
            yield lambda row: writer.writerow({column: _cell(value) for column, value in row.items()})
        else:
            yield lambda row: file.write(json.dumps(row) + "\n")


def _cell(value: Any) -> str:
    if not isinstance(value, str):
        return json.dumps(value)
    return formulas.guard(value)
