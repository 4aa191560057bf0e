"""What `count` and `caption` return."""

import dataclasses
import io
from typing import Any

import numpy as np
from PIL import Image

from tfcount.drawing.boxes import draw_boxes
from tfcount.drawing.words import draw_words

_NOTEBOOK_SIZE = 800


@dataclasses.dataclass(frozen=True)
class CountResult:
    """The answer to one question. A notebook shows it as the photograph with its boxes.

    Attributes:
        question: The question as it was asked.
        subject: What the model looked for, such as "red car".
        ignored: The part of the question that the count does not reflect, such as "on the bench", or "".
        count: How many it found.
        boxes: `[x0, y0, x1, y1]` for each, in the order counted, in pixels of the upright image.
        scores: For each box, in 0-1, how strongly the model preferred counting it to stopping.
        capped: Whether the limit ended the count, so that the answer is "at least `count`".
    """

    question: str
    subject: str
    ignored: str
    count: int
    boxes: list[list[float]]
    scores: list[float]
    capped: bool
    _image: dataclasses.InitVar[np.ndarray]

    def __post_init__(self, _image: np.ndarray) -> None:
        # Kept for drawing, and not as a field, so that `dataclasses.asdict` gives values that JSON can hold.
        self.__dict__["_image"] = _image

    def __str__(self) -> str:
        return f"{self.subject}: {'at least ' * self.capped}{self.count}"

    def draw(self) -> Image.Image:
        """The upright photograph, with the boxes numbered in the order counted."""
        return draw_boxes(self.__dict__["_image"], self.boxes, str(self))

    def to_dict(self) -> dict[str, Any]:
        """The attributes, as values that JSON can hold."""
        return dataclasses.asdict(self)

    def _repr_png_(self) -> bytes:
        return _png(self.draw())


@dataclasses.dataclass(frozen=True)
class CaptionWord:
    """A word, and the region that it most likely came from.

    Attributes:
        box: `[x0, y0, x1, y1]`, in pixels of the upright image.
        weight: That region's probability, given the word and those before it.
    """

    word: str
    box: list[float]
    weight: float


@dataclasses.dataclass(frozen=True)
class CaptionResult:
    """A photograph's caption. A notebook shows it as the drawing.

    Attributes:
        caption: The words, in lower case and with spaces between them.
        score: The caption's natural log-probability.
        words: Each word, with its region.
    """

    caption: str
    score: float
    words: list[CaptionWord]
    _image: dataclasses.InitVar[np.ndarray]
    _attention: dataclasses.InitVar[tuple[np.ndarray, np.ndarray]]

    def __post_init__(self, _image: np.ndarray, _attention: tuple[np.ndarray, np.ndarray]) -> None:
        self.__dict__.update(_image=_image, _attention=_attention)

    def __str__(self) -> str:
        return self.caption

    def draw(self) -> Image.Image:
        """A sheet with the photograph, and for each word a copy that is lit where the word came from."""
        return draw_words(self.__dict__["_image"], [word.word for word in self.words], *self.__dict__["_attention"])

    def to_dict(self) -> dict[str, Any]:
        """The attributes, as values that JSON can hold."""
        return dataclasses.asdict(self)

    def _repr_png_(self) -> bytes:
        return _png(self.draw())


def _png(image: Image.Image) -> bytes:
    file = io.BytesIO()
    image.thumbnail((_NOTEBOOK_SIZE, _NOTEBOOK_SIZE))
    image.save(file, "PNG")
    return file.getvalue()
