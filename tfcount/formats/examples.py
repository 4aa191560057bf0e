"""Defines what the readers produce."""

import collections
import dataclasses

import numpy as np

Box = tuple[float, float, float, float]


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
    """

    image: str
    text: str
    count: int
    answers: tuple[str, ...] = ()
    boxes: tuple[Box, ...] | None = None
    question_id: int | str | None = None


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
