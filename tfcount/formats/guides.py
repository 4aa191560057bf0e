"""What a user may draw to guide a count: example boxes, counter-examples and a zone."""

import dataclasses
import re
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from tfcount.errors import QuestionError

NAMES = ("examples", "counter_examples", "examples_from", "zone")
LIKE_THESE = "How many objects?"  # The question that examples ask by themselves
NOT_FOR_TRAINING = (
    "some rows have a zone, counter-examples, or examples in place of a question. Only `evaluate` reads those, and "
    "their counts would teach a model wrongly."
)
MOST_BOXES, MOST_CORNERS = 100, 1000
OVERHANG = 0.02  # How far a box may reach outside its photograph, as a share of the side. It is clipped.
NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"

Rows = tuple[tuple[float, ...], ...]


@dataclasses.dataclass(frozen=True)
class Guides:
    """Coordinates are pixels of the upright photograph, or else all in 0-1. It is false if nothing was drawn.

    Attributes:
        examples_from: The photograph that the boxes are in, if it is another.
        zone: A polygon's corners.
    """

    examples: Rows = ()
    counter_examples: Rows = ()
    examples_from: Any = None
    zone: Rows = ()

    @classmethod
    def of(
        cls, examples: Any = None, counter_examples: Any = None, examples_from: Any = None, zone: Any = None
    ) -> Self:
        """Takes lists, arrays, or text with their numbers. Raises `QuestionError` with the cause."""
        boxes = [_boxes(examples, "examples"), _boxes(counter_examples, "counter_examples")]
        return cls(boxes[0], boxes[1], examples_from, _zone(zone))

    def __bool__(self) -> bool:
        return bool(self.examples or self.counter_examples or self.zone or self.examples_from is not None)

    def over(self, defaults: Self) -> Self:
        """A row's boxes, with the photograph that they are in, replace the flags' together."""
        boxes = self if self.examples or self.counter_examples else defaults
        is_for_rows = not (
            defaults.examples or defaults.counter_examples
        )  # The flag names the rows' boxes' photograph.
        given = (self.examples_from, boxes.examples_from, defaults.examples_from if is_for_rows else None)
        source = next((own for own in given if own is not None), None)
        return dataclasses.replace(boxes, examples_from=source, zone=self.zone or defaults.zone)

    def check(self) -> None:
        if self.examples_from is not None and not (self.examples or self.counter_examples):
            raise QuestionError("examples_from names the photograph that the examples are in, and there are none.")
        if both := set(self.examples) & set(self.counter_examples):
            raise QuestionError(f"The box {_spelled(min(both))} is both an example and a counter-example.")

    def boxes_in(self, size: Sequence[int], name: str = "the photograph") -> tuple[np.ndarray, np.ndarray]:
        """Returns all the boxes, in pixels of a photograph with this width and height, and their signs."""
        given = np.reshape(self.examples + self.counter_examples, (-1, 4))
        boxes, limits = given * (np.tile(size, 2) if given.max(initial=0) <= 1 else 1), np.tile(size, 2)
        clipped = np.clip(boxes, 0, limits)
        for own, box, kept in zip(given, boxes, clipped, strict=True):
            if np.any(np.abs(box - kept) > OVERHANG * limits):
                raise QuestionError(f"The box {_spelled(own)} lies outside {name}, of {size[0]}x{size[1]} pixels.")
            if np.any(kept[2:] - kept[:2] < 1):
                raise QuestionError(
                    f"The box {_spelled(own)} is under a pixel wide. Give all in pixels, or all in 0-1."
                )
        signs = [1] * len(self.examples) + [-1] * len(self.counter_examples)
        return clipped.astype(np.float32), np.array(signs, np.float32)

    def zone_in(self, size: Sequence[int], name: str = "the photograph") -> np.ndarray:
        """Returns its corners in pixels. It may reach beyond the photograph."""
        given = np.reshape(self.zone, (-1, 2))
        zone = given * (size if given.max(initial=0) <= 1 else 1)
        if len(zone) and np.any((zone.min(axis=0) >= size) | (zone.max(axis=0) <= 0)):
            raise QuestionError(f"The zone lies outside {name}, of {size[0]}x{size[1]} pixels.")
        return zone.astype(np.float32)


def is_in_cell(cell: Any) -> bool:
    """A column of such a name that holds words or one number, such as a field's zone, is the user's own."""
    if not isinstance(cell, str):
        return isinstance(cell, list)
    is_numbers = not re.sub(rf"{NUMBER}|[\s,;]", "", cell) and len(re.findall(NUMBER.replace("[-+]?", "", 1), cell)) > 2
    return is_numbers or bool(re.match(r"\s*[\[(][\s\[(]*[-\d.\]]", cell))


def _rows(given: Any, width: int, name: str, form: str, most: int) -> np.ndarray:
    try:
        if isinstance(given, str):
            groups = [re.sub(r"[,()\[\]]", " ", own).split() for own in re.split(r"[\])]\s*,?\s*[\[(]|;|\n", given)]
            given = [own for own in groups if own]
            given = given[0] if len(given) == 1 else given
        values = np.array(() if given is None else given, float)
    except (TypeError, ValueError):
        values = np.array(np.nan)
    is_flat = values.ndim == 1 and len(values) % width == 0
    if not (is_flat or values.shape[1:] == (width,)) or not np.all(np.abs(values) < 1e9):
        raise QuestionError(f"{name} must be numbers such as {form}, not {str(given)[:100]}.")
    if values.size > most * width:
        raise QuestionError(f"{name} has {values.size // width} entries, and the limit is {most}.")
    return values.reshape(-1, width)


def _boxes(given: Any, name: str) -> Rows:
    boxes = _rows(given, 4, name, "[[x0, y0, x1, y1], ...]", MOST_BOXES)
    for box in boxes:
        if np.any(box[2:] <= box[:2]):
            raise QuestionError(f"The box {_spelled(box)} has no area. A box is x0,y0,x1,y1, with x0 < x1 and y0 < y1.")
    return tuple(map(tuple, boxes.tolist()))


def _zone(given: Any) -> Rows:
    corners = _rows(given, 2, "zone", "[[x, y], ...]", MOST_CORNERS)
    if len(corners) == 2:
        corners = corners.ravel()[[[0, 1], [2, 1], [2, 3], [0, 3]]]
    if len(corners) and np.linalg.matrix_rank(corners - corners[0]) < 2:
        raise QuestionError("The zone has no area. Give a polygon's corners, or two opposite corners of a rectangle.")
    return tuple(map(tuple, corners.tolist()))


def _spelled(box: Any) -> str:
    return ",".join(f"{value:g}" for value in box)
