"""Tells the format of labelled boxes, and reads them for the photographs at hand."""

import logging
import posixpath
from collections.abc import Collection, Sequence
from pathlib import Path

from tfcount.errors import TfcountError
from tfcount.formats import coco, held_out, image_lists
from tfcount.formats.boxes import coco_instances, placing, splits, voc, yolo, yolo_classes
from tfcount.formats.boxes.labels import LabelledImage, LabelSet
from tfcount.formats.examples import RegionCaption, Skipped
from tfcount.formats.photographs import Photographs, visible_files
from tfcount.io import paths
from tfcount.wording import quantity

_log = logging.getLogger(__name__)


def is_folder(path: Path) -> bool:
    """Says whether `path` stands for a folder of label files, as YOLO's list of classes does too."""
    return path.is_dir() or yolo_classes.is_named_like_one(path.name)


def read(
    path: Path, photographs: Photographs | None = None, split: str | None = None
) -> tuple[LabelSet, list[LabelledImage]]:
    """Returns the labels, and the images of `split`. Images have the names of their `photographs`.

    Without a `split`, those of a dev or a test split are left out.
    """
    if is_folder(path):
        labels = _read_folder(path, photographs, split)
        chosen = labels.images
    else:
        labels, chosen = _read_coco(path, photographs, split)
    _tidy(labels, path)
    placing.check_distinct(labels.images)
    placing.check_frames(chosen, photographs)
    return labels, chosen


def read_objects(
    path: Path, photographs: Photographs | None = None
) -> tuple[dict[str, list[RegionCaption]], list[Skipped]]:
    """Returns each image's single objects, with the class name as the text, and what is flawed and so left out."""
    labels, images = read(path, photographs, held_out.ALL)
    objects, skipped = {}, labels.skipped
    for image in images:
        skipped += image.flaws or [one.flaw for one in image.instances if one.flaw]
        if not image.flaws:
            unknown = {one.category.name for one in image.instances if one.flaw}
            single = (one for one in image.instances if not one.is_crowd and one.category.name not in unknown)
            objects[image.name] = [RegionCaption(coco.class_name(one.category.name), image.box(one)) for one in single]
    return objects, skipped


def _tidy(labels: LabelSet, path: Path) -> None:
    """A box that is listed twice is one object. A class without a name cannot be asked about."""
    nameless = [own.id for own in labels.categories if not coco.class_name(own.name)]
    labels.categories = [own for own in labels.categories if own.id not in nameless]
    labels.skipped += [Skipped("no class name", f"{path}: the class {id} has no name.") for id in nameless]
    repeating = []
    for image in labels.images:
        named = [own for own in image.instances if own.category.id not in nameless]
        image.instances = list({(own.category.id, own.rectangle, own.flaw): own for own in named}.values())
        repeating += [image.where] * (len(named) > len(image.instances))
    if repeating:
        _log.warning(
            "A box is listed twice in %s, such as %s. It counts once.", quantity(len(repeating), "image"), repeating[0]
        )


def _read_coco(path: Path, photographs: Photographs | None, split: str | None) -> tuple[LabelSet, list[LabelledImage]]:
    if path.suffix.lower() == ".xml":
        raise TfcountError(f"{path}: for Pascal VOC, name the folder of XML files. CVAT's own XML is not read.")
    labels = coco_instances.read(path)
    listed = [image.name for image in labels.images]
    split_of = {name: splits.of_folder(posixpath.dirname(name)) for name in listed}
    wanted: Collection[str]
    if split and paths.parse(split).is_file():
        wanted = image_lists.read(paths.parse(split))
    elif split and split not in (held_out.ALL, *split_of.values()):
        raise TfcountError(f"--split={split}: no such file of image names.")
    else:
        held = [] if split else held_out.left_out(set(split_of.values()), path)
        wanted = {name for name, own in split_of.items() if own not in held and split in (None, held_out.ALL, own)}
    if photographs:
        placing.match_names(labels.images, photographs)
    named = zip(labels.images, listed, strict=True)
    return labels, [image for image, name in named if name in wanted or image.name in wanted]


def _read_folder(path: Path, photographs: Photographs | None, split: str | None) -> LabelSet:
    if not path.is_dir():
        if not (classes := yolo_classes.read(path)):
            raise TfcountError(f'{path}: it has no "names" of classes, as a YOLO data.yaml does.')
        return yolo.read(classes.root, visible_files(classes.root), classes, photographs, split)
    files = visible_files(path)
    as_voc, as_yolo = voc.files_among(files), yolo.files_among(files)
    if _stems(as_voc) & _stems(as_yolo):
        raise TfcountError(
            f"{path}: it has both Pascal VOC and YOLO labels. Name the folder of the XML files, or the YOLO class list."
        )
    if not as_voc and not as_yolo:
        hint = next((f" If {path / file} is a COCO file, name that." for file in files if file.endswith(".json")), "")
        raise TfcountError(f"{path}: it has no YOLO .txt files and no Pascal VOC .xml files.{hint}")
    if len(as_voc) >= len(as_yolo):
        return voc.read(path, files, photographs, split)
    return yolo.read(path, files, yolo_classes.find(path, files), photographs, split)


def _stems(files: Sequence[str]) -> set[str]:
    return {posixpath.splitext(posixpath.basename(file))[0] for file in files}
