"""What every reader produces."""

import dataclasses

Box = tuple[float, float, float, float]


@dataclasses.dataclass(frozen=True)
class Question:
    """One labelled question.

    Attributes:
        image: The image's path, relative to the image folder, with forward slashes.
        text: The question as written.
        count: The true count.
        answers: What each of several people answered, where the source has that.
        boxes: One `(x0, y0, x1, y1)` in 0-1 for each object counted, or None where the source gives only the count.
    """

    image: str
    text: str
    count: int
    answers: tuple[str, ...] = ()
    boxes: tuple[Box, ...] | None = None


@dataclasses.dataclass(frozen=True)
class Skipped:
    """Something left out of a record folder. `reason` is a short phrase to tally by; `detail` says where."""

    reason: str
    detail: str


@dataclasses.dataclass(frozen=True)
class Captioned:
    """One image with all its captions, as written. `image_id` is its id in COCO's result files, where it has one."""

    image: str
    captions: tuple[str, ...]
    image_id: int | str | None = None
