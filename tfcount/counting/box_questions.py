"""Turns labelled boxes into counting questions. It does not import TensorFlow."""

import collections
import zlib
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

import inflect
import msgspec
import numpy as np

from tfcount.formats import coco
from tfcount.formats.examples import Question, Skipped


def read_instances(
    path: Path, absent_per_image: int, seed: int, only: Collection[str] | None = None
) -> tuple[list[Question], list[Skipped]]:
    """Asks each image (or those in `only`) about every class in it, and about `absent_per_image` classes that are not.

    A class with a crowd box or an empty box in an image is not asked about there: its true count is unknown.
    """
    categories, images = coco.read(path)
    texts = [question_about(category.name) for category in categories]
    position = {category.id: index for index, category in enumerate(categories)}
    confusability = _confusability(categories, ({position[one.category.id] for one in own} for _, own in images))
    questions, skipped = [], []
    for name, instances in images:
        if only is not None and name not in only:
            continue
        by_class = collections.defaultdict(list)
        for instance in instances:
            by_class[position[instance.category.id]].append(instance)
        for index, own in by_class.items():
            boxes, where = tuple(instance.box for instance in own), f"{name}: {categories[index].name}"
            if any(instance.is_crowd for instance in own):
                skipped.append(Skipped("crowd", f"{where} is marked as a crowd."))
            elif any(x1 <= x0 or y1 <= y0 for x0, y0, x1, y1 in boxes):
                skipped.append(Skipped("empty box", f"{where} has a box with no area inside the image."))
            else:
                questions.append(Question(name, texts[index], len(boxes), boxes=boxes))
        random = np.random.default_rng([seed, zlib.crc32(name.encode())])
        present = np.array([index in by_class for index in range(len(categories))], bool)
        for index in _draw_absent(present, confusability, absent_per_image, random):
            questions.append(Question(name, texts[index], 0, boxes=()))
    return questions, skipped


def question_about(class_name: str) -> str:
    name = coco.class_name(class_name)
    is_plural = name.endswith(("people", "men", "children")) or (
        name.endswith("s") and not name.endswith(("ss", "us", "lens", "gas"))
    )
    return f"How many {name if is_plural else inflect.engine().plural_noun(name)} are there?"


def _confusability(categories: Sequence[coco.Category], seen_together: Iterable[set[int]]) -> np.ndarray:
    """Entry (i, j) is high where class j is akin to class i, or is often seen with it."""
    together = np.zeros((len(categories), len(categories)))
    for present in map(list, seen_together):
        together[np.ix_(present, present)] += 1
    families = np.array([str(c.id if c.supercategory is msgspec.UNSET else c.supercategory) for c in categories])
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
