"""Reads YOLO labels: a text file for each photograph, with a row for each object."""

import logging
import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from tfcount.errors import TfcountError
from tfcount.formats.boxes import label_files, labels, splits, yolo_classes
from tfcount.formats.boxes.labels import Instance, LabelledImage, LabelSet
from tfcount.formats.boxes.yolo_classes import ClassList
from tfcount.formats.coco import Category
from tfcount.formats.examples import Skipped
from tfcount.formats.photographs import Photographs
from tfcount.io import paths
from tfcount.wording import quantity

_NOTES = re.compile(r"(readme|licen[cs]e|labelmap|requirements)(\..*)?\.txt", re.IGNORECASE)
_TRACK = re.compile(r"[0-9]+(\.0*)?")
_OVERHANG = 0.5  # How far a value may lie outside 0-1, since a rotated box's corners do

_log = logging.getLogger(__name__)


def files_among(files: Sequence[str]) -> list[str]:
    """Returns the label files: those in folders called "labels", if there are any."""
    texts = [file for file in files if file.lower().endswith(".txt") and not yolo_classes.is_named_like_one(file)]
    apart = [file for file in texts if "labels" in file.lower().split("/")]
    lists = [file for file in texts if splits.is_list(file) and ("/" not in file or "ImageSets/" in file)]
    return apart or sorted({file for file in texts if not _NOTES.fullmatch(posixpath.basename(file))}.difference(lists))


def read(
    root: Path, files: Sequence[str], classes: ClassList, photographs: Photographs | None, split: str | None
) -> LabelSet:
    """`files` are all those in `root`. A photograph without a label file has no objects, if its folder is labelled
    and every label file has its photograph.
    """
    if not (own := files_among(files)):
        raise TfcountError(f"{root}: it has no YOLO label files for {classes.file} to name the classes of.")
    categories = {number: Category(number, name) for number, name in classes.names.items()}
    pairs = label_files.pair(root, own, photographs)
    labelled = {posixpath.dirname(name) for one in pairs if one.file for name in one.photographs}
    orphans = [one.file for one in pairs if one.file and not one.photographs]
    pairs, skipped = splits.select(pairs, root, splits.find(root, files, classes.splits), split)
    images, bare, rows = [], [], []
    label_folders = {one.file.parent for one in pairs if one.file}
    orphan = next((file for file in orphans if file.parent in label_folders), None)  # No list can name it.
    for one in pairs:
        if cause := one.why_unusable():
            skipped.append(cause)
            continue
        image = LabelledImage(one.photographs[0], str(one.file or root), size=(1, 1))
        if one.file:
            rows.append((image, _rows(one.file, image)))
        elif orphan:
            doubt = f"{image.name} has no label file, and {orphan} has no photograph. It may be this one's."
            image.flaws.append(Skipped(labels.NO_LABEL_FILE, doubt))
        elif labelled and (posixpath.dirname(image.name) in labelled or _has_label_folder(root, one.key)):
            bare.append(image.name)
        else:
            image.flaws.append(Skipped(labels.NO_LABEL_FILE, f"{root} labels nothing in the folder of {image.name}."))
        images.append(image)
    has_both = _has_confidence_and_track((line.split() for _, own in rows for line in own), classes.pose_values)
    for image, lines in rows:
        _add_objects(image, lines, categories, classes, has_both)
    if bare:
        _log.warning("%s without a label file, such as %s: taken as empty.", quantity(len(bare), "photograph"), bare[0])
    return LabelSet(list(categories.values()), images, skipped)


def _has_label_folder(root: Path, key: str) -> bool:
    folder = posixpath.dirname(key)
    return bool(folder) and ((root / "labels" / folder).is_dir() or (root / folder / "labels").is_dir())


def _rows(file: Path, image: LabelledImage) -> list[str]:
    try:
        return label_files.text_of(file).splitlines()
    except paths.FileSystemError:
        raise
    except TfcountError as error:
        image.add_flaw(None, str(error))
        return []


def _add_objects(
    image: LabelledImage, lines: Sequence[str], categories: Mapping[int, Category], classes: ClassList, has_both: bool
) -> None:
    for number, words in ((number, words) for number, line in enumerate(lines, 1) if (words := line.split())):
        category = None
        try:
            index = labels.number(words[0], "the class")
            if not index.is_integer() or not (category := categories.get(int(index))):
                raise ValueError(f"{classes.file} has no class {index:g}.")
            end = len(words) - (has_both and _may_have_both(words, classes.pose_values))
            image.instances.append(Instance(category, _rectangle(words[1:end], classes.pose_values)))
        except ValueError as error:
            # A row that is too long for its kind may be two that have run together.
            image.add_flaw(category if len(words) <= 6 else None, f"{image.where}, line {number}: {error}")


def _may_have_both(words: Sequence[str], pose_values: int) -> bool:
    return len(words) >= 7 + pose_values and (len(words) - pose_values) % 2 == 1


def _has_confidence_and_track(rows: Iterable[Sequence[str]], pose_values: int) -> bool:
    """Such a box has as many values as a triangle, but then all such rows of the set end in a whole number."""
    return all(_TRACK.fullmatch(words[-1]) for words in rows if _may_have_both(words, pose_values))


def _rectangle(words: Sequence[str], pose_values: int) -> labels.Rectangle:
    """Reads a box's centre and size, or the corners of a polygon or of an oriented box."""
    values = [labels.number(word, "each value") for word in words]
    are_run_together = len(words) % 5 == 4 and all(word.isdecimal() for word in words[4::5])  # Each has its class.
    if pose_values and len(values) - pose_values in (4, 5):
        values = values[:4]
    elif len(values) % 2 and (words[-1].isdecimal() or (0 <= values[-1] <= 1 and not are_run_together)):
        values = values[:-1]  # CVAT adds a track's id, and a detector its confidence.
    if len(values) < 4 or len(values) % 2:
        raise ValueError(f"expected 4 numbers or a polygon's pairs after the class, and found {len(words)}.")
    if not all(-_OVERHANG <= value <= 1 + _OVERHANG for value in values):
        raise ValueError(f"YOLO's values are in 0-1, and these run from {min(values):g} to {max(values):g}.")
    if len(values) == 4:
        x, y, width, height = values
        return x - width / 2, y - height / 2, width, height
    across, down = values[::2], values[1::2]
    return min(across), min(down), max(across) - min(across), max(down) - min(down)
