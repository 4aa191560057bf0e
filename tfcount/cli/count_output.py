"""The files that `tfcount count` writes: tables of answers, and drawings."""

import collections
import contextlib
import csv
import functools
import json
import logging
import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from tfcount import storage
from tfcount.cli.command import UsageError
from tfcount.data.questions import Request
from tfcount.errors import TfcountError
from tfcount.results import CountResult

_COLUMNS = ("image", "question", "subject", "ignored", "count", "capped", "boxes", "scores", "error")
_DRAWING_FORMATS = {
    **dict.fromkeys((".jpg", ".jpeg"), "JPEG"),
    **dict.fromkeys((".tif", ".tiff"), "TIFF"),
    **{f".{name.lower()}": name for name in ("PNG", "WEBP", "BMP")},
}


def to_row(request: Request, answer: CountResult | str) -> dict[str, Any]:
    if isinstance(answer, str):
        return {"image": request.image, "question": request.question, "error": answer}
    return {"image": request.image, **answer.to_dict()}


@contextlib.contextmanager
def row_writer(path: Path | None) -> Iterator[Callable[[dict[str, Any]], object]]:
    """Writes rows as they come, so that an interrupted run keeps its answers.

    Rows with errors wait for the first answer, so that a mistyped command does not wipe out earlier results.
    """
    if path is None:
        yield lambda row: None
        return
    if path.suffix.lower() not in (".jsonl", ".csv"):
        raise UsageError(f"--output must end in .jsonl or .csv, not {path.name!r}.")
    with contextlib.ExitStack() as stack:
        table = functools.cache(lambda: stack.enter_context(_open_table(path)))
        waiting: list[dict[str, Any]] = []

        def write(row: dict[str, Any]) -> None:
            waiting.append(row)
            if "error" not in row or table.cache_info().currsize or not path.exists():
                while waiting:
                    table()(waiting.pop(0))

        yield write
        if waiting:
            logging.getLogger("tfcount").warning("Nothing was counted, so %s is left as it was.", path)


@contextlib.contextmanager
def _open_table(path: Path) -> Iterator[Callable[[dict[str, Any]], object]]:
    is_csv = path.suffix.lower() == ".csv"
    path.parent.mkdir(parents=True, exist_ok=True)
    encoding = "utf-8-sig" if is_csv else "utf-8"  # Excel needs the byte order mark.
    with open(path, "w", buffering=1, encoding=encoding, errors="backslashreplace", newline="") as file:
        if is_csv:
            writer = csv.DictWriter(file, _COLUMNS)
            writer.writeheader()
            yield lambda row: writer.writerow({column: _cell(value) for column, value in row.items()})
        else:
            yield lambda row: file.write(json.dumps(row) + "\n")


def _cell(value: Any) -> str:
    if not isinstance(value, str):
        return json.dumps(value)
    # A spreadsheet would run this as a formula.
    return f"'{value}" if re.match(r"\s*[=+\-@]|[\t\r]", value) else value


def drawing_paths(destination: Path, requests: Sequence[Request]) -> list[Path]:
    """A distinct file for each request."""
    if destination.suffix.lower() in _DRAWING_FORMATS and not destination.is_dir():
        if len(requests) == 1:
            return [destination]
        return [destination.with_stem(f"{destination.stem}-{number + 1}") for number in range(len(requests))]
    if re.fullmatch(r"\.[A-Za-z]{3,4}", destination.suffix) and not destination.is_dir():
        raise UsageError(f"--draw takes a folder, or a file that ends in {', '.join(_DRAWING_FORMATS)}.")
    paths, uses = [], collections.Counter[str]()
    for request in requests:
        stem = f"{_slug(Path(request.image).stem)}--{_slug(request.question.lower())}"
        uses[stem.lower()] += 1
        paths.append(destination / (f"{stem}.png" if uses[stem.lower()] == 1 else f"{stem}.{uses[stem.lower()]}.png"))
    return paths


def _slug(text: str) -> str:
    return re.sub(r"\W+", "-", text).strip("-").encode()[:100].decode(errors="ignore")


def check_destinations(destinations: Sequence[Path], inputs: Sequence[Path]) -> None:
    """Refuses, before any work, to write over an input or where nothing can be written."""
    sources = {os.path.realpath(path) for path in set(inputs) if "\0" not in str(path)} if destinations else set()
    for path in destinations:
        if os.path.realpath(path) in sources:
            raise TfcountError(f"{path}: this is one of the inputs. Write to another file.")
        nearest = next(parent for parent in path.absolute().parents if parent.exists())
        if path.is_dir() or not nearest.is_dir() or not os.access(nearest, os.W_OK):
            raise TfcountError(f"{path}: cannot write a file here.")


def save_drawing(result: CountResult, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with storage.atomic_file(path) as temporary:
        result.draw().save(temporary, _DRAWING_FORMATS[path.suffix.lower()], quality=92)
