"""Reads the file that names a YOLO data set's classes, and perhaps its splits."""

import dataclasses
import posixpath
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import yaml

from tfcount.errors import TfcountError, first_line
from tfcount.formats import coco
from tfcount.formats.boxes.label_files import text_of
from tfcount.io import archives, json_files

_NAMES = re.compile(r"classes\.txt|notes\.json|.*\.(ya?ml|names|labels)", re.IGNORECASE)
_LEVELS_UP = 2  # From labels/train
_MOST_YAML = 2**22  # Characters. PyYAML is slow, and 20,000 classes take a tenth of this.


@dataclasses.dataclass(frozen=True)
class ClassList:
    """`root` is the data set's folder, and `pose_values` is how many numbers follow the box in a row of keypoints."""

    file: Path
    root: Path
    names: dict[int, str]
    splits: dict[str, list[str]] = dataclasses.field(default_factory=dict)
    pose_values: int = 0


class _DataYaml(msgspec.Struct):
    names: list[str] | dict[int, str]
    path: str = ""
    train: list[str] | str = ""
    val: list[str] | str = ""
    valid: list[str] | str = ""
    validation: list[str] | str = ""
    test: list[str] | str = ""
    kpt_shape: tuple[int, int] = (0, 0)


def is_named_like_one(name: str) -> bool:
    return bool(_NAMES.fullmatch(posixpath.basename(name)))


def find(folder: Path, files: Sequence[str]) -> ClassList:
    """Returns the class list among the folder's `files`, or else the one just above it. Several must agree."""
    candidates, above = [folder / file for file in files if is_named_like_one(file)], folder.resolve()
    found = list(filter(None, map(read, candidates)))
    for _ in range(_LEVELS_UP):
        above = above.parent
        found = found or list(filter(None, (read(f) for f in sorted(above.glob("[!.]*")) if is_named_like_one(f.name))))
    if not found:
        raise TfcountError(f"{folder}: no data.yaml, classes.txt or obj.names says what its YOLO classes are called.")
    if other := next((one for one in found if one.names != found[0].names), None):
        raise TfcountError(
            f"{found[0].file} and {other.file} name different classes. Give the right one in place of the folder."
        )
    return max(found, key=lambda one: (bool(one.splits), one.pose_values))


def read(file: Path) -> ClassList | None:
    """Returns None for a YAML or JSON file that is about something else."""
    if file.suffix.lower() in (".yaml", ".yml"):
        return _from_yaml(file)
    if file.suffix.lower() == ".json":  # Label Studio's, whose ids need not be the lines of its classes.txt
        notes = json_files.read(archives.Member(file))
        if not isinstance(notes, dict) or "categories" not in notes:
            return None
        listed = {one.id: one.name for one in coco.section(file, notes, "categories", coco.Category)}
        return ClassList(file, file.parent, json_files.convert(listed, dict[int, str], file, strict=False))
    lines = enumerate(text_of(file).splitlines())
    return ClassList(file, file.parent, {number: line.strip() for number, line in lines if line.strip()})


def _from_yaml(file: Path) -> ClassList | None:
    if not isinstance(document := _load_yaml(file), dict) or "names" not in document:
        return None
    data = json_files.convert(document, _DataYaml, file, strict=False)
    names = dict(enumerate(data.names)) if isinstance(data.names, list) else dict(sorted(data.names.items()))
    places = {name: getattr(data, name) for name in ("train", "val", "valid", "validation", "test")}
    splits = {name: [own] if isinstance(own, str) else own for name, own in places.items() if own}
    # A copy of a data set keeps the `path` of the original, so the labels beside the file come first.
    is_here = any(file.parent.glob("labels")) or any(file.parent.glob("*/labels"))
    root = file.parent if is_here or not (file.parent / data.path).is_dir() else file.parent / data.path
    return ClassList(file, root, names, splits, data.kpt_shape[0] * data.kpt_shape[1])


def _load_yaml(file: Path) -> Any:
    if len(text := text_of(file)) > _MOST_YAML:
        raise TfcountError(f"{file}: it is longer than a YAML file's limit of {_MOST_YAML:,} characters.")
    try:
        return yaml.load(text, yaml.BaseLoader)  # It makes only text, so that a class called "no" stays one.
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise TfcountError(f"{file}{line}: not valid YAML ({error.problem}).") from error
    except (yaml.YAMLError, RecursionError) as error:
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else first_line(error)
        raise TfcountError(f"{file}: not valid YAML ({cause}).") from error
