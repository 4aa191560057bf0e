"""Reads the sections that COCO's files of instances and of captions share."""

from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import msgspec

from tfcount.errors import TfcountError
from tfcount.io import json_files

Id: TypeAlias = int | str


class Identified(msgspec.Struct):
    id: Id


class Category(Identified):
    name: str
    supercategory: Any = msgspec.UNSET


_Identified = TypeVar("_Identified", bound=Identified)
_Parsed = TypeVar("_Parsed")


def class_name(written: str) -> str:
    return " ".join(written.lower().replace("_", " ").split())


def entries(path: Path, document: Any, name: str) -> list[Any]:
    """Returns the list that a file's `document` has under `name`."""
    found = document.get(name) if isinstance(document, dict) else None
    if isinstance(found, json_files.RepeatedKey):
        raise TfcountError(f'{path}: it has the key "{name}" twice. Join the two lists.')
    if not isinstance(found, list):
        raise TfcountError(f'{path}: it has no "{name}" list, which a COCO file needs here.')
    return found


def section(path: Path, document: Any, name: str, kind: type[_Parsed]) -> list[_Parsed]:
    """Returns the entries of that list, each of which must be a `kind`."""
    listed = enumerate(entries(path, document, name))
    return [json_files.convert(entry, kind, path, f"{name}[{index}]") for index, entry in listed]


def by_id(path: Path, document: Any, name: str, kind: type[_Identified]) -> dict[Id, _Identified]:
    """Returns a section's entries by their ids, which must differ."""
    found = dict[Id, _Identified]()
    for index, entry in enumerate(section(path, document, name, kind)):
        if found.setdefault(entry.id, entry) is not entry:
            raise TfcountError(f"{path}: {name}[{index}] repeats the id {entry.id!r}.")
    return found
