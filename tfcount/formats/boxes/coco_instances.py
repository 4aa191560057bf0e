"""Reads a COCO instances file, as COCO and labelling tools write it."""

import dataclasses
from pathlib import Path
from typing import Any

import msgspec

from tfcount.errors import TfcountError
from tfcount.formats import coco
from tfcount.formats.boxes import labels
from tfcount.formats.boxes.labels import Instance, LabelledImage, LabelSet
from tfcount.formats.coco import Category
from tfcount.formats.examples import Skipped
from tfcount.formats.image_names import with_slashes
from tfcount.formats.tables.rows import quote
from tfcount.io import archives, json_files

_NOT_A_CROWD = ("", "0", "0.0", "false", "no", "none", "null")


def read(path: Path) -> LabelSet:
    """Returns the images under their listed names. An annotation's own id is not read: tools repeat or omit it."""
    document, skipped = json_files.read(archives.only_member(path, "COCO instances")), list[Skipped]()
    images = {key: image for key, (_, image) in _images(path, document, skipped).items()}
    categories = {key: category for key, (_, category) in _categories(path, document, skipped).items()}
    for index, entry in enumerate(coco.entries(path, document, "annotations")):
        fields = entry if isinstance(entry, dict) else {}
        image, category = images.get(_key(fields.get("image_id"))), categories.get(_key(fields.get("category_id")))
        try:
            if not image or not category:
                field = "category_id" if image else "image_id"
                known = f"the {field} {quote(fields.get(field))} is unknown."
                raise ValueError(known if field in fields else f"{field} is missing.")
            image.instances.append(Instance(category, _rectangle(fields), _is_crowd(fields.get("iscrowd"))))
        except ValueError as error:
            detail = f"{path}, annotations[{index}]: {error}"
            if image:
                image.add_flaw(category, detail)
            else:
                skipped.append(Skipped("annotation of no image", detail))
    return LabelSet(list(categories.values()), list(images.values()), skipped)


@dataclasses.dataclass(frozen=True)
class Listing:
    """A file's images and categories, with their ids as it writes them. `used` are the categories that have boxes."""

    images: list[tuple[coco.Id, LabelledImage]]
    categories: list[Category]
    category_ids: dict[coco.Id, coco.Id]
    used: set[coco.Id]


def read_listing(path: Path) -> Listing:
    """Also reads a file of captions, or one without annotations."""
    document = json_files.read(archives.only_member(path, "COCO annotations"))
    images = list(_images(path, document, []).values())
    categories = _categories(path, document, []) if document.get("categories") is not None else {}
    annotations = coco.entries(path, document, "annotations") if document.get("annotations") else []
    used: set[coco.Id] = {_key(own.get("category_id")) for own in annotations if isinstance(own, dict)}
    named = [own for _, own in categories.values() if coco.class_name(own.name)]
    return Listing(images, named, {key: id for key, (id, _) in categories.items()}, used)


def _images(path: Path, document: Any, skipped: list[Skipped]) -> dict[str, tuple[coco.Id, LabelledImage]]:
    return {
        key: (own["id"], LabelledImage(with_slashes(name), at, labels.listed_size(own.get("width"), own.get("height"))))
        for key, (name, own, at) in _named(path, document, "images", "file_name", skipped).items()
    }


def _categories(path: Path, document: Any, skipped: list[Skipped]) -> dict[str, tuple[coco.Id, Category]]:
    return {
        key: (entry["id"], Category(key, name, entry.get("supercategory", msgspec.UNSET)))
        for key, (name, entry, _) in _named(path, document, "categories", "name", skipped).items()
    }


def _named(
    path: Path, document: Any, section: str, field: str, skipped: list[Skipped]
) -> dict[str, tuple[str, dict[str, Any], str]]:
    """Maps the ids in a section to each entry's name, its fields and its place."""
    found = {}
    for index, entry in enumerate(coco.entries(path, document, section)):
        where, fields = f"{path}, {section}[{index}]", entry if isinstance(entry, dict) else {}
        if not (key := _key(fields.get("id"))) or not labels.is_text(fields.get(field)):
            skipped.append(Skipped(f"bad entry of {section}", f'{where}: it needs an "id", and text as its "{field}".'))
        elif key in found:
            raise TfcountError(f"{path}: {section}[{index}] repeats the id {fields['id']!r}.")
        else:
            found[key] = fields[field], fields, where
    return found


def _key(value: object) -> str:
    """Converters write one id as 1, 1.0 and "1", even within a file."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value) if isinstance(value, int | str) else ""


def _rectangle(fields: dict[str, Any]) -> labels.Rectangle:
    if (box := fields.get("bbox")) is None:
        raise ValueError("bbox is missing.")
    if not isinstance(box, list) or len(box) != 4:
        raise ValueError(f"bbox must be [x, y, width, height], not {quote(box)}.")
    x, y, width, height = (labels.number(value, "each value of bbox") for value in box)
    x, y, width, height = x + min(width, 0), y + min(height, 0), abs(width), abs(height)  # It was dragged backwards.
    attributes = fields.get("attributes")
    is_mask = isinstance(fields.get("segmentation"), dict)  # Its bbox is measured around its pixels.
    rotation = attributes.get("rotation") if isinstance(attributes, dict) and not is_mask else None
    return labels.around_rotated((x, y, width, height), labels.number(rotation or 0, "rotation"))


def _is_crowd(value: object) -> bool:
    return value.strip().lower() not in _NOT_A_CROWD if isinstance(value, str) else bool(value)
