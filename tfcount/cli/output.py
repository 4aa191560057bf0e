"""What `count` and `caption` write, tables of answers and drawings, and keeping those apart from their inputs."""

import collections
import contextlib
import csv
import functools
import json
import logging
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from PIL import Image
from tqdm import tqdm

from tfcount.cli.command import UsageError
from tfcount.errors import TfcountError
from tfcount.images.decode import list_images
from tfcount.io import storage

_DRAWING_FORMATS = {
    **dict.fromkeys((".jpg", ".jpeg"), "JPEG"),
    **dict.fromkeys((".tif", ".tiff"), "TIFF"),
    **{f".{name.lower()}": name for name in ("PNG", "WEBP", "BMP")},
}

_log = logging.getLogger("tfcount")


def images_in(argument: str, drawings: Path | None) -> list[str]:
    """The image that `argument` names, or those in that folder.

    Leaves out a subfolder that this command draws into, so that a second run does not read the drawings.
    """
    if not (argument and (folder := Path(argument)).is_dir()):
        return [argument]
    images = list_images(folder)
    if drawings and folder.resolve() in drawings.resolve().parents:
        images = [path for path in images if drawings.resolve() not in path.resolve().parents]
    if not images:
        raise TfcountError(f"{argument}: this folder holds no images.")
    return list(map(str, images))


def print_line(text: str) -> None:
    tqdm.write(text)
    sys.stdout.flush()


@contextlib.contextmanager
def row_writer(path: Path | None, columns: Sequence[str], done: str) -> Iterator[Callable[[dict[str, Any]], object]]:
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
) -> Iterator[Callable[[dict[str, Any]], object]]:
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
def _open_table(path: Path, columns: Sequence[str]) -> Iterator[Callable[[dict[str, Any]], object]]:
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
    # A spreadsheet would run this as a formula.
    return f"'{value}" if re.match(r"\s*[=+\-@]|[\t\r]", value) else value


def drawing_paths(destination: Path, names: Sequence[Sequence[str]]) -> list[Path]:
    """A distinct file for each input. In a folder, it is named after that input's `names`."""
    if destination.suffix.lower() in _DRAWING_FORMATS and not destination.is_dir():
        if len(names) == 1:
            return [destination]
        return [destination.with_stem(f"{destination.stem}-{number + 1}") for number in range(len(names))]
    if re.fullmatch(r"\.[A-Za-z]{3,4}", destination.suffix) and not destination.is_dir():
        raise UsageError(f"--draw takes a folder, or a file that ends in {', '.join(_DRAWING_FORMATS)}.")
    paths, uses = [], collections.Counter[str]()
    for parts in names:
        stem = "--".join(map(_slug, parts)) or "image"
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


def save_drawing(drawing: Image.Image, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with storage.atomic_file(path) as temporary:
        drawing.save(temporary, _DRAWING_FORMATS[path.suffix.lower()], quality=92)
