"""Defines what the readers of boxes produce, whatever the format."""

import dataclasses
import math
import re
from typing import TypeAlias

from tfcount.formats.coco import Category
from tfcount.formats.examples import Box, Skipped, box_in_fractions
from tfcount.formats.tables.rows import quote

Rectangle: TypeAlias = tuple[float, float, float, float]  # x, y, width and height

NO_LABEL_FILE = "no label file"


@dataclasses.dataclass(frozen=True, slots=True)
class Instance:
    """One labelled object, or a crowd of them. One with a `flaw` has no box, and leaves its class's count unknown."""

    category: Category
    rectangle: Rectangle = (0, 0, 0, 0)
    is_crowd: bool = False
    flaw: Skipped | None = None


@dataclasses.dataclass
class LabelledImage:
    """One photograph's labels. `where` names their file and their place there.

    Attributes:
        size: The width and height that the rectangles are measured in, or None if the labels do not say.
        flaws: Why nothing is known of this photograph, if that is so.
    """

    name: str
    where: str
    size: tuple[float, float] | None = None
    instances: list[Instance] = dataclasses.field(default_factory=list)
    flaws: list[Skipped] = dataclasses.field(default_factory=list)

    def add_flaw(self, category: Category | None, detail: str) -> None:
        """Notes an annotation that cannot be read. One without a class may be of any."""
        left_out = f'"{category.name}" in {self.name}' if category else self.name
        flaw = Skipped("bad annotation", f"{detail} So {left_out} is left out.")
        if category:
            self.instances.append(Instance(category, flaw=flaw))
        else:
            self.flaws.append(flaw)

    def box(self, instance: Instance) -> Box:
        """Returns an instance's corners in 0-1."""
        return box_in_fractions(*instance.rectangle, *(self.size or (1, 1)))


@dataclasses.dataclass
class LabelSet:
    """A set of photographs' labels. `skipped` is what belongs to none of `images`."""

    categories: list[Category]
    images: list[LabelledImage]
    skipped: list[Skipped] = dataclasses.field(default_factory=list)


def around_rotated(rectangle: Rectangle, degrees: float) -> Rectangle:
    """Returns the upright rectangle around one that is turned about its centre, as CVAT's `rotation` is."""
    x, y, width, height = rectangle
    if not degrees % 180 or min(width, height) <= 0:
        return rectangle
    cos, sin = abs(math.cos(math.radians(degrees))), abs(math.sin(math.radians(degrees)))
    across, down = width * cos + height * sin, width * sin + height * cos
    return x + (width - across) / 2, y + (height - down) / 2, across, down


def is_text(value: object) -> bool:
    """Says whether a record can hold it as a name. JSON and file systems allow some that it cannot."""
    return isinstance(value, str) and not re.search(r"[\x00\ud800-\udfff]", value)


def number(value: object, name: str) -> float:
    """Reads a finite number, which may be written as text, or raises `ValueError` with the cause."""
    try:
        if isinstance(value, int | float | str) and math.isfinite(found := float(value)):
            return found
    except (ValueError, OverflowError):
        pass
    raise ValueError(f"{name} is missing." if value is None else f"{name} must be a number, not {quote(value)}.")


def listed_size(width: object, height: object) -> tuple[float, float] | None:
    """Returns None for the size that tools write when they have not opened the photograph: 0, null or none."""
    try:
        size = number(width, "width"), number(height, "height")
    except ValueError:
        return None
    return size if min(size) > 0 else None
