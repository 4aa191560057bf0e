"""Reads Pascal VOC labels: an XML file for each photograph."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from tfcount.errors import TfcountError, first_line
from tfcount.formats.boxes import label_files, labels, splits
from tfcount.formats.boxes.label_files import Pair
from tfcount.formats.boxes.labels import Instance, LabelledImage, LabelSet
from tfcount.formats.coco import Category
from tfcount.formats.examples import Skipped
from tfcount.formats.image_names import with_slashes
from tfcount.formats.photographs import Photographs
from tfcount.io import paths


def files_among(files: Sequence[str]) -> list[str]:
    return [file for file in files if file.lower().endswith(".xml")]


def read(root: Path, files: Sequence[str], photographs: Photographs | None, split: str | None) -> LabelSet:
    """`files` are all those in `root`. VOC has no list of classes, so they are those of all its files, by name."""
    pairs, categories = label_files.pair(root, files_among(files), photographs), dict[str, Category]()
    images = {one.file: _read_file(one.file, one.photographs, categories) for one in pairs if one.file}
    if photographs:
        pairs = _by_stated_names(pairs, images)
    pairs, skipped = splits.select(pairs, root, splits.find(root, files), split)
    kept = []
    for one in pairs:
        if not one.file:
            skipped.append(Skipped(labels.NO_LABEL_FILE, f"{root} has no XML file for {one.photographs[0]}."))
        elif cause := one.why_unusable():
            skipped += images[one.file].flaws or [cause]
        else:
            kept.append(dataclasses.replace(images[one.file], name=one.photographs[0]))
    return LabelSet([categories[name] for name in sorted(categories)], kept, skipped)


def _by_stated_names(pairs: Sequence[Pair], images: dict[Path, LabelledImage]) -> list[Pair]:
    """`<filename>` goes stale when files are renamed, so it only decides where the file's own name does not."""
    spare = Photographs(None, [one.photographs[0] for one in pairs if not one.file])
    settled, taken = [], set[str]()
    for one in pairs:
        if one.file and len(one.photographs) != 1:
            among = Photographs(None, one.photographs) if one.photographs else spare
            one = dataclasses.replace(one, photographs=tuple(among.fitting(images[one.file].name)) or one.photographs)
            taken.update(one.photographs)
        settled.append(one)
    return [one for one in settled if one.file or one.photographs[0] not in taken]


def _read_file(file: Path, photographs: Sequence[str], categories: dict[str, Category]) -> LabelledImage:
    """The image has the name of its one photograph, or else the name that the file states."""
    image = LabelledImage(photographs[0] if len(photographs) == 1 else file.name, str(file))
    try:
        root = _parse(file)
    except paths.FileSystemError:
        raise
    except TfcountError as error:
        image.add_flaw(None, str(error))
        return image
    if len(photographs) != 1:
        image.name = with_slashes(root.findtext("filename", "").strip()) or image.name
    image.size = labels.listed_size(root.findtext("size/width"), root.findtext("size/height"))
    # An object's parts, such as a person's hands, are not objects. One that is `difficult` is there all the same.
    for number, element in enumerate([*root.findall("object"), *root.findall("objects/object")], 1):
        name = element.findtext("name", "").strip()
        category = categories.setdefault(name, Category(name, name)) if name else None
        try:
            if not category:
                raise ValueError("<name> is missing.")
            image.instances.append(Instance(category, _rectangle(element)))
        except ValueError as error:
            image.add_flaw(category, f"{file}, object {number}: {error}")
    return image


def _parse(file: Path) -> Element:
    try:
        root: Element = ElementTree.fromstring(label_files.text_of(file).lstrip())
    except ParseError as error:
        raise TfcountError(f"{file}: not valid XML ({first_line(error)}).") from error
    except DefusedXmlException as error:
        raise TfcountError(f"{file}: it declares XML entities, which are not read.") from error
    if root.tag != "annotation":
        raise TfcountError(f"{file}: not Pascal VOC, whose outer element is <annotation>, but <{root.tag[:40]}>.")
    return root


def _rectangle(element: Element) -> labels.Rectangle:
    if len(boxes := element.findall("bndbox")) != 1:
        raise ValueError(f"it needs one <bndbox>, and has {len(boxes)}.")
    x0, y0, x1, y1 = (labels.number(boxes[0].findtext(tag), f"<{tag}>") for tag in ("xmin", "ymin", "xmax", "ymax"))
    (x0, x1), (y0, y1) = sorted((x0, x1)), sorted((y0, y1))  # Some tools keep the corners as they were dragged.
    if max(x1, y1) > 1:  # Pixels are numbered from 1, and both ends are inside. Corners in 0-1 are reported later.
        x0, y0 = x0 - 1, y0 - 1
    rotation = element.findtext("attributes/attribute[name='rotation']/value")
    return labels.around_rotated((x0, y0, x1 - x0, y1 - y0), labels.number(rotation or 0, "rotation"))
