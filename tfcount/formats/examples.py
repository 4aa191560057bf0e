"""Defines what the readers produce."""

import collections
import dataclasses
from collections.abc import Sequence

import numpy as np

from tfcount.errors import ImageError
from tfcount.formats.guides import LIKE_THESE, Guides

Box = tuple[float, float, float, float]
Point = tuple[float, float]

_OVERHANG = 0.1  # How far outside its image a mark may lie, as a share of the side


def box_in_fractions(x: float, y: float, width: float, height: float, image_width: float, image_height: float) -> Box:
    """Turns a box in pixels into its corners in 0-1, clipped to the image."""
    corners = (x / image_width, y / image_height, (x + width) / image_width, (y + height) / image_height)
    x0, y0, x1, y1 = (min(max(corner, 0.0), 1.0) for corner in corners)
    return x0, y0, x1, y1


@dataclasses.dataclass(frozen=True)
class Question:
    """One labelled question.

    Attributes:
        image: The image's path, relative to the image folder, with forward slashes.
        text: The question as written.
        count: The true count.
        answers: What each of several people answered, where the source has that.
        boxes: One `(x0, y0, x1, y1)` in 0-1 for each object counted, or None where the source gives only the count.
        question_id: Its id in VQA's result files. One of Visual Genome's has a prefix, since the two sources share ids.
        points: One `(x, y)` in 0-1 on each object counted, where the source has those and no boxes.
        marks: A table's boxes or points, in pixels. `located` turns them into `boxes` or `points`.
        guides: The examples and the zone that it is asked with.
    """

    image: str
    text: str
    count: int
    answers: tuple[str, ...] = ()
    boxes: tuple[Box, ...] | None = None
    question_id: int | str | None = None
    points: tuple[Point, ...] | None = None
    marks: tuple[tuple[float, ...], ...] | None = None
    guides: Guides = dataclasses.field(default_factory=Guides)

    @property
    def has_places(self) -> bool:
        """Whether the label says where the objects are."""
        return any(places is not None for places in (self.boxes, self.points, self.marks))

    @property
    def needs_guides(self) -> bool:
        """Whether its words alone would have another count."""
        return bool(self.guides.zone or self.guides.counter_examples or (self.guides and self.text == LIKE_THESE))

    def fits(self, size: Sequence[int]) -> bool:
        """Whether the marks lie in an image of this width and height."""
        return bool(np.all(np.abs(self._marked_points(size) - 0.5) <= 0.5 + _OVERHANG))

    def located(self, size: Sequence[int] | None) -> "Question":
        """Returns the question without `marks`, given its upright image's width and height."""
        if not self.marks:
            return self if self.marks is None else dataclasses.replace(self, boxes=(), marks=None)
        if not size:
            raise ImageError(f"{self.image}: its features do not say its size, which marks need. Give --images.")
        if not self.fits(size):
            raise ImageError(f'{self.image}: a mark of "{self.text}" lies outside its {size[0]}x{size[1]} pixels.')
        places = tuple(map(tuple, np.clip(self._marked_points(size), 0, 1).reshape(self.count, -1).tolist()))
        return dataclasses.replace(self, marks=None, **{"boxes" if len(places[0]) == 4 else "points": places})  # type: ignore[arg-type]

    def _marked_points(self, size: Sequence[int]) -> np.ndarray:
        """Marks that are all within one pixel of the corner are taken to be in 0-1 already."""
        points = np.reshape(self.marks or (), (-1, 2))
        return np.asarray(points / (size if points.max(initial=0) > 1 else 1))


@dataclasses.dataclass(frozen=True)
class ImageRegions:
    """An image's float16 `features (N, D)`, and its `size`, as width and height, where that is known.

    Object proposals come with `boxes (N, 4)` in 0-1. A backbone's patches have none.
    """

    features: np.ndarray
    boxes: np.ndarray | None = None
    size: tuple[int, ...] | None = None


@dataclasses.dataclass(frozen=True)
class RegionCaption:
    """A phrase, and the box in 0-1 that it describes."""

    text: str
    box: Box


@dataclasses.dataclass(frozen=True)
class Skipped:
    """Something left out of a record folder. `reason` is a short phrase to tally by; `detail` says where.

    It may stand for `count` things with that reason. Then `detail` is of the first.
    """

    reason: str
    detail: str
    count: int = 1


class Tally:
    """Counts what is left out, for a source that leaves out too much to list."""

    def __init__(self) -> None:
        self._first, self._counts = dict[str, str](), collections.Counter[str]()

    def add(self, reason: str, detail: str, count: int = 1) -> None:
        self._first.setdefault(reason, detail)
        self._counts[reason] += count

    def entries(self) -> list[Skipped]:
        return [Skipped(reason, detail, self._counts[reason]) for reason, detail in self._first.items()]


@dataclasses.dataclass(frozen=True)
class Captioned:
    """One image with all its captions, as written. `image_id` is its id in COCO's result files, where it has one."""

    image: str
    captions: tuple[str, ...]
    image_id: int | str | None = None
