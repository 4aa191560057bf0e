"""Turns labelled boxes into counting questions. It does not import TensorFlow."""

import collections
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from tfcount.errors import TfcountError
from tfcount.formats.boxes import reader
from tfcount.formats.boxes.box_classes import BoxClass, merge
from tfcount.formats.boxes.labels import NO_LABEL_FILE, Instance, LabelledImage
from tfcount.formats.examples import Question, Skipped
from tfcount.formats.photographs import Photographs

_CROWD = "is marked as a crowd (iscrowd). If each such entry is one object, as CVAT's masks are, add --count_crowds."


def read_instances(
    path: Path,
    absent_per_image: int,
    seed: int,
    split: str | None = None,
    photographs: Photographs | None = None,
    count_crowds: bool = False,
) -> tuple[list[Question], list[Skipped]]:
    """Asks each image of `split` about every class in it, and about `absent_per_image` classes that are not.

    A class with a crowd, an empty box or a bad annotation in an image is not asked about there: its count is unknown.
    """
    labels, images = reader.read(path, photographs, split)
    classes = merge(labels.categories, {one.category.id for own in labels.images for one in own.instances})
    position = {key: index for index, one in enumerate(classes) for key in one.ids}
    seen_together = ({position[one.category.id] for one in image.instances} for image in labels.images)
    confusability, questions, skipped = _confusability(classes, seen_together), [], list[Skipped]()
    for image in images:
        if image.flaws:
            skipped += image.flaws
            continue
        by_class = collections.defaultdict(list)
        for instance in image.instances:
            by_class[position[instance.category.id]].append(instance)
        for index, own in by_class.items():
            if causes := _why_uncounted(image, own, count_crowds):
                skipped += causes
            else:
                boxes = tuple(map(image.box, own))
                questions.append(Question(image.name, classes[index].question, len(boxes), boxes=boxes))
        random = np.random.default_rng([seed, zlib.crc32(image.name.encode())])
        present = np.array([index in by_class for index in range(len(classes))], bool)
        for index in _draw_absent(present, confusability, absent_per_image, random):
            questions.append(Question(image.name, classes[index].question, 0, boxes=()))
    skipped += labels.skipped
    # Zeros alone would teach a model to count nothing. A few chosen images may well have nothing but crowds, though.
    cause = next((one for one in skipped if one.reason != NO_LABEL_FILE), None)
    if cause and len(images) == len(labels.images) and not any(question.count for question in questions):
        raise TfcountError(f"{path}: none of its boxes can be used. {cause.detail}")
    return questions, skipped


def _why_uncounted(image: LabelledImage, own: Sequence[Instance], count_crowds: bool) -> list[Skipped]:
    where = f"{image.name}: {own[0].category.name}"
    if flaws := [instance.flaw for instance in own if instance.flaw]:
        return list(dict.fromkeys(flaws))
    if not count_crowds and any(instance.is_crowd for instance in own):
        return [Skipped("crowd", f"{where} {_CROWD}")]
    if not all(x0 < x1 and y0 < y1 for x0, y0, x1, y1 in map(image.box, own)):
        return [Skipped("empty box", f"{where} has a box with no area inside the image.")]
    return []


def _confusability(classes: Sequence[BoxClass], seen_together: Iterable[set[int]]) -> np.ndarray:
    """Entry (i, j) is high where class j is akin to class i, or is often seen with it."""
    together = np.zeros((len(classes), len(classes)))
    for present in map(list, seen_together):
        together[np.ix_(present, present)] += 1
    families = np.array([one.family for one in classes])
    akin = np.where(families[:, None] == families[None, :], 0.1, 0.0)
    return together / np.maximum(together.diagonal(), 1)[:, None] + akin


def _draw_absent(present: np.ndarray, confusability: np.ndarray, number: int, random: np.random.Generator) -> list[int]:
    """Half of the chance is spread evenly, and half goes to plausible classes, which teach the most."""
    absent = np.flatnonzero(~present)
    if not absent.size:
        return []
    plausible = confusability[present][:, absent].sum(axis=0) + 1e-6
    chances = (plausible / plausible.sum() + 1 / absent.size) / 2
    return sorted(random.choice(absent, min(number, absent.size), replace=False, p=chances).tolist())
