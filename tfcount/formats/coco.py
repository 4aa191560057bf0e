"""Reads a COCO instances file, as objects, or as counting questions whose answers come with boxes."""

import collections
import contextlib
import io
import math
import zlib
from collections.abc import Collection
from pathlib import Path
from typing import Any

import inflect
import numpy as np
from pycocotools.coco import COCO

from tfcount.errors import TfcountError
from tfcount.formats.examples import Box, Question, RegionCaption, Skipped
from tfcount.io import archives

_REQUIRED: dict[str, dict[str, Any]] = {
    "images": {"id": int | str, "file_name": str, "width": int | float, "height": int | float},
    "categories": {"id": int | str, "name": str},
    "annotations": {"image_id": int | str, "category_id": int | str, "bbox": list},
}


def read_instances(
    path: Path, absent_per_image: int, seed: int, only: Collection[str] | None = None
) -> tuple[list[Question], list[Skipped]]:
    """Asks each image (or those in `only`) about every class in it, and about `absent_per_image` classes that are not.

    A class with a crowd box or an empty box in an image is not asked about there: its true count is unknown.
    """
    coco = _load(path)
    texts = {key: question_about(category["name"]) for key, category in coco.cats.items()}
    confusability = _confusability(coco)
    questions, skipped = [], []
    for key, image in coco.imgs.items():
        name = image["file_name"].replace("\\", "/")
        if only is not None and name not in only:
            continue
        by_class = collections.defaultdict(list)
        for annotation in coco.imgToAnns[key]:
            by_class[annotation["category_id"]].append(annotation)
        for category, annotations in by_class.items():
            boxes = tuple(_corners(annotation["bbox"], image) for annotation in annotations)
            where = f"{name}: {coco.cats[category]['name']}"
            if any(annotation.get("iscrowd") for annotation in annotations):
                skipped.append(Skipped("crowd", f"{where} is marked as a crowd."))
            elif any(x1 <= x0 or y1 <= y0 for x0, y0, x1, y1 in boxes):
                skipped.append(Skipped("empty box", f"{where} has a box with no area inside the image."))
            else:
                questions.append(Question(name, texts[category], len(boxes), boxes=boxes))
        random = np.random.default_rng([seed, zlib.crc32(name.encode())])
        present = np.array([category in by_class for category in texts], bool)
        for index in _draw_absent(present, confusability, absent_per_image, random):
            questions.append(Question(name, list(texts.values())[index], 0, boxes=()))
    return questions, skipped


def read_objects(path: Path) -> dict[str, list[RegionCaption]]:
    """Each image's single objects, with the class name as the text."""
    coco, objects = _load(path), {}
    for key, image in coco.imgs.items():
        singles = (annotation for annotation in coco.imgToAnns[key] if not annotation.get("iscrowd"))
        objects[image["file_name"].replace("\\", "/")] = [
            RegionCaption(_class_name(coco.cats[a["category_id"]]["name"]), _corners(a["bbox"], image)) for a in singles
        ]
    return objects


def _load(path: Path) -> COCO:
    dataset = archives.only_member(path, "COCO instances").json()
    for section, fields in _REQUIRED.items():
        if not isinstance(dataset, dict) or not isinstance(dataset.get(section), list):
            raise TfcountError(f'{path}: not a COCO instances file (it has no "{section}" list).')
        for index, entry in enumerate(dataset[section]):
            for field, kind in fields.items():
                if not isinstance(entry, dict) or not isinstance(entry.get(field), kind):
                    raise TfcountError(f'{path}: {section}[{index}] has no valid "{field}".')
    coco = COCO()
    annotations = [{**annotation, "id": index} for index, annotation in enumerate(dataset["annotations"])]
    coco.dataset = {**dataset, "annotations": annotations}  # Labelling tools often repeat or omit these ids.
    with contextlib.redirect_stdout(io.StringIO()):
        coco.createIndex()
    _check_references(path, coco)
    return coco


def _check_references(path: Path, coco: COCO) -> None:
    for section, index in (("images", coco.imgs), ("categories", coco.cats)):
        if len(index) != len(coco.dataset[section]):
            repeated = collections.Counter(entry["id"] for entry in coco.dataset[section]).most_common(1)[0][0]
            raise TfcountError(f'{path}: the id {repeated!r} occurs more than once in "{section}".')
    for position, image in enumerate(coco.dataset["images"]):
        if not (image["width"] > 0 and image["height"] > 0):
            raise TfcountError(f"{path}: images[{position}] has no positive width and height.")
    for position, annotation in coco.anns.items():
        box = annotation["bbox"]
        if len(box) != 4 or not all(isinstance(value, int | float) and math.isfinite(value) for value in box):
            raise TfcountError(f'{path}: annotations[{position}] needs four numbers in "bbox", not {box}.')
        for field, index in (("image_id", coco.imgs), ("category_id", coco.cats)):
            if annotation[field] not in index:
                raise TfcountError(f"{path}: annotations[{position}] has the unknown {field} {annotation[field]!r}.")


def _class_name(written: str) -> str:
    return " ".join(written.lower().replace("_", " ").split()) or "object"


def question_about(class_name: str) -> str:
    name = _class_name(class_name)
    is_plural = name.endswith(("people", "men", "children")) or (
        name.endswith("s") and not name.endswith(("ss", "us", "lens", "gas"))
    )
    return f"How many {name if is_plural else inflect.engine().plural_noun(name)} are there?"


def _corners(bbox: list[float], image: dict[str, Any]) -> Box:
    x, y, width, height = bbox
    frame = (image["width"], image["height"]) * 2
    x0, y0, x1, y1 = np.clip(np.divide((x, y, x + width, y + height), frame), 0, 1).tolist()
    return x0, y0, x1, y1


def _confusability(coco: COCO) -> np.ndarray:
    """Entry (i, j) is high where class j is akin to class i, or is often seen with it."""
    position = {category: index for index, category in enumerate(coco.cats)}
    together = np.zeros((len(position), len(position)))
    for annotations in coco.imgToAnns.values():
        present = list({position[annotation["category_id"]] for annotation in annotations})
        together[np.ix_(present, present)] += 1
    families = np.array([str(category.get("supercategory", key)) for key, category in coco.cats.items()])
    akin = families[:, None] == families[None, :]
    return together / np.maximum(together.diagonal(), 1)[:, None] + 0.1 * akin


def _draw_absent(present: np.ndarray, confusability: np.ndarray, number: int, random: np.random.Generator) -> list[int]:
    """Half of the chance is spread evenly, and half goes to plausible classes, which teach the most."""
    absent = np.flatnonzero(~present)
    if not absent.size:
        return []
    plausible = confusability[present][:, absent].sum(axis=0) + 1e-6
    chances = (plausible / plausible.sum() + 1 / absent.size) / 2
    return sorted(random.choice(absent, min(number, absent.size), replace=False, p=chances).tolist())
