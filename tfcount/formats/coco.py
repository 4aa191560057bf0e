"""Reads COCO's annotation files."""

import dataclasses
import sys
from pathlib import Path
from typing import Annotated, Any, TypeAlias, TypeVar

import msgspec

from tfcount.errors import TfcountError
from tfcount.formats.examples import Box, RegionCaption, box_in_fractions
from tfcount.formats.image_names import with_slashes
from tfcount.io import archives, json_files

Id: TypeAlias = int | str
_Finite: TypeAlias = Annotated[float, msgspec.Meta(ge=-sys.float_info.max, le=sys.float_info.max)]
_Positive: TypeAlias = Annotated[float, msgspec.Meta(gt=0)]


class Identified(msgspec.Struct):
    id: Id


class Category(Identified):
    name: str
    supercategory: Any = msgspec.UNSET


class _SizedImage(Identified):
    file_name: str
    width: _Positive
    height: _Positive


class _BoxAnnotation(msgspec.Struct):
    """An annotation's own id is not read, since labelling tools often repeat or omit it."""

    image_id: Id
    category_id: Id
    bbox: tuple[_Finite, _Finite, _Finite, _Finite]
    iscrowd: Any = False


@dataclasses.dataclass(frozen=True)
class Instance:
    """One labelled object, or a crowd of them. Its `box` is in 0-1."""

    category: Category
    box: Box
    is_crowd: bool


_Identified = TypeVar("_Identified", bound=Identified)
_Parsed = TypeVar("_Parsed")


def read(path: Path) -> tuple[list[Category], list[tuple[str, list[Instance]]]]:
    """Returns an instances file's categories, and each image's name with its instances, in the file's order."""
    document = json_files.read(archives.only_member(path, "COCO instances"))
    images, categories = by_id(path, document, "images", _SizedImage), by_id(path, document, "categories", Category)
    instances = {key: list[Instance]() for key in images}
    for index, entry in enumerate(section(path, document, "annotations", _BoxAnnotation)):
        if not (image := images.get(entry.image_id)):
            raise TfcountError(f"{path}: annotations[{index}] has the unknown image_id {entry.image_id!r}.")
        if not (category := categories.get(entry.category_id)):
            raise TfcountError(f"{path}: annotations[{index}] has the unknown category_id {entry.category_id!r}.")
        box = box_in_fractions(*entry.bbox, image.width, image.height)
        instances[image.id].append(Instance(category, box, bool(entry.iscrowd)))
    return list(categories.values()), [(with_slashes(image.file_name), instances[key]) for key, image in images.items()]


def read_objects(path: Path) -> dict[str, list[RegionCaption]]:
    """Returns each image's single objects, with the class name as the text."""
    return {
        image: [RegionCaption(class_name(one.category.name), one.box) for one in instances if not one.is_crowd]
        for image, instances in read(path)[1]
    }


def class_name(written: str) -> str:
    return " ".join(written.lower().replace("_", " ").split()) or "object"


def section(path: Path, document: Any, name: str, kind: type[_Parsed]) -> list[_Parsed]:
    """Returns the entries of the list that a file's `document` has under `name`."""
    if not isinstance(document, dict) or not isinstance(document.get(name), list):
        raise TfcountError(f'{path}: it has no "{name}" list, which a COCO file needs here.')
    return [json_files.convert(entry, kind, path, f"{name}[{index}]") for index, entry in enumerate(document[name])]


def by_id(path: Path, document: Any, name: str, kind: type[_Identified]) -> dict[Id, _Identified]:
    """Returns a section's entries by their ids, which must differ."""
    found = dict[Id, _Identified]()
    for index, entry in enumerate(section(path, document, name, kind)):
        if found.setdefault(entry.id, entry) is not entry:
            raise TfcountError(f"{path}: {name}[{index}] repeats the id {entry.id!r}.")
    return found
