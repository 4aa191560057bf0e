"""What `count` and `caption` return."""

import dataclasses
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from tfcount.drawing.numbered_boxes import draw_boxes
from tfcount.drawing.shaded_regions import Steps, draw_steps, draw_weights
from tfcount.drawing.words import draw_words
from tfcount.errors import TfcountError

NO_STEPS = "Only an IRLC counts in steps, and this model has another head."
_NOTEBOOK_SIZE = 800
_SURE = 0.5  # Below this confidence, the text gives a range.


@dataclasses.dataclass(frozen=True)
class CountResult:
    """The answer to one question. A notebook shows it as the photograph with its boxes.

    Attributes:
        question: The question as it was asked.
        subject: What the model looked for, such as "red car", or "cat, dog" for a list.
        ignored: The part of the question that the count does not reflect, such as "from France", or "".
        count: How many it found.
        boxes: `[x0, y0, x1, y1]` for each, in the order counted, in pixels of the upright image. A head that
            picks nothing, such as SoftCount or UpDown, gives every region that has a weight, heaviest first.
        scores: For each box, in 0-1, the chance that it is a further object that the question asks for. Other models
            than the shipped kind give how strongly they preferred counting it to stopping, or else its weight.
        capped: Whether the limit ended the count, so that the answer is "at least `count`".
        confidence: The probability that `count` is exactly right. This and the next three are None from a model that
            cannot give them.
        low: The start of a range that holds the true count nine times in ten.
        high: Its end.
        labels: For each box, which of the question's kinds of thing it was counted as.
    """

    question: str
    subject: str
    ignored: str
    count: int
    boxes: list[list[float]]
    scores: list[float]
    capped: bool
    _image: dataclasses.InitVar[ArrayLike]
    _is_weighted: dataclasses.InitVar[bool] = False
    _steps: dataclasses.InitVar[Steps | None] = None
    confidence: float | None = None
    low: int | None = None
    high: int | None = None
    labels: list[str] | None = None
    _zone: dataclasses.InitVar[Sequence[Sequence[float]]] = ()

    def __post_init__(
        self, _image: ArrayLike, _is_weighted: bool, _steps: Steps | None, _zone: Sequence[Sequence[float]]
    ) -> None:
        # Kept for drawing, and not as fields, so that `dataclasses.asdict` gives values that JSON can hold.
        self.__dict__.update(_image=_image, _is_weighted=_is_weighted, _steps=_steps, _zone=_zone)

    def __str__(self) -> str:
        by_kind = (f"{kind} {(self.labels or []).count(kind)}" for kind in self._kinds())
        return self._total() + (f" [{', '.join(by_kind)}]" if len(self._kinds()) > 1 else "")

    def _total(self) -> str:
        number = f"at least {self.count}" if self.capped else str(self.count)
        if not self.capped and self.confidence is not None and self.confidence < _SURE:
            number = f"about {number}" + (f" ({self.low} to {self.high})" if self.low != self.high else "")
        return f"{self.subject or 'count'}: {number}"

    def _kinds(self) -> list[str]:
        return [] if self.labels is None else list(dict.fromkeys(self.subject.split(", ")))

    def draw(self) -> Image.Image:
        """The upright photograph, with the question, the answer, and a box or a dot for each object.

        It is higher than the photograph where the text would cover an object. A head that picks none shades them.
        """
        if self.__dict__["_is_weighted"]:
            return draw_weights(_pixels(self), self.boxes, self.scores, str(self))
        notes = [self.question, *([f'Ignored "{self.ignored}"'] if self.ignored else [])]
        if self.confidence is not None and self.confidence >= _SURE and self.low != self.high:
            notes.append(f"{self.confidence:.0%} sure; very likely {self.low} to {self.high}")
        scores = () if self.confidence is None else self.scores  # Other models' are not probabilities.
        of_objects = (self._kinds(), self.labels or (), scores, self.__dict__["_zone"])
        return draw_boxes(_pixels(self), self.boxes, self._total(), notes, *of_objects)

    def draw_steps(self) -> Image.Image:
        """For IRLC, a panel for each step: counted boxes in blue, and the others in pink by their probability."""
        if self.__dict__["_steps"] is None:
            raise TfcountError(NO_STEPS)
        return draw_steps(_pixels(self), self.__dict__["_steps"], str(self))

    def to_dict(self) -> dict[str, Any]:
        """The attributes that the model gave, as values that JSON can hold."""
        return _given(self)

    def _repr_png_(self) -> bytes:
        return _png(self.draw())


@dataclasses.dataclass(frozen=True)
class CaptionWord:
    """A word, and where it came from.

    Attributes:
        box: `[x0, y0, x1, y1]`, in pixels of the upright image. The shipped model outlines the object that the word
            names, or else the regions that it attended to. A model without `box_units` gives the likeliest region.
        weight: The likeliest region's probability, given the word and those before it.
    """

    word: str
    box: list[float]
    weight: float


@dataclasses.dataclass(frozen=True)
class CaptionResult:
    """A photograph's caption. A notebook shows it as the drawing.

    Attributes:
        caption: The words, in lower case and with spaces between them.
        score: The natural log-probability of the caption, or of the noun in one that only names the main thing.
        words: Each word, with its region.
        unsure: Whether the caption should not be used unread. None from a model that was saved before format 8.
    """

    caption: str
    score: float
    words: list[CaptionWord]
    _image: dataclasses.InitVar[ArrayLike]
    _attention: dataclasses.InitVar[tuple[np.ndarray, np.ndarray]]
    unsure: bool | None = dataclasses.field(default=None, kw_only=True)

    def __post_init__(self, _image: ArrayLike, _attention: tuple[np.ndarray, np.ndarray]) -> None:
        self.__dict__.update(_image=_image, _attention=_attention)

    def __str__(self) -> str:
        return self.caption + " (unsure)" * bool(self.unsure)

    def draw(self) -> Image.Image:
        """A sheet with the photograph, and for each word a copy that is lit where the word came from."""
        outlines = [getattr(word, "boxes", None) or [word.box] for word in self.words]
        texts = [word.word for word in self.words]
        return draw_words(_pixels(self), str(self), texts, outlines, *self.__dict__["_attention"])

    def to_dict(self) -> dict[str, Any]:
        """The attributes that the model gave, as values that JSON can hold."""
        return _given(self)

    def _repr_png_(self) -> bytes:
        return _png(self.draw())


@dataclasses.dataclass(frozen=True)
class CheckedWord(CaptionWord):
    """A word of a `CheckedCaption`.

    Attributes:
        boxes: For the name of a thing, each one that the counter is sure of, in pixels. Otherwise empty.
    """

    boxes: list[list[float]]


@dataclasses.dataclass(frozen=True)
class CheckedCaption(CaptionResult):
    """What `caption(check=True)` returns. Its words are `CheckedWord`s.

    Attributes:
        unchecked: The caption before the counter was asked.
        changes: Why it changed, such as `"two dogs": the counter found 3`. Empty if it did not.
    """

    unchecked: str
    changes: list[str]


def _pixels(result: CountResult | CaptionResult) -> np.ndarray:
    """A large JPEG is not decoded in full until now."""
    return np.asarray(result.__dict__["_image"])


def _given(result: CountResult | CaptionResult) -> dict[str, Any]:
    return {name: value for name, value in dataclasses.asdict(result).items() if value is not None}


def _png(image: Image.Image) -> bytes:
    file = io.BytesIO()
    image.thumbnail((_NOTEBOOK_SIZE, _NOTEBOOK_SIZE))
    image.save(file, "PNG")
    return file.getvalue()
