"""Draws the counted objects and the answer on a photograph, so that a person can check them."""

import textwrap
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from PIL import Image, ImageDraw

from tfcount.drawing.fonts import lettered

_Rectangle: TypeAlias = tuple[float, float, float, float]
_Shades: TypeAlias = tuple[str, str]

# Okabe and Ito's colours, which colour-blind readers can tell apart, each with a legible colour for its number.
_COLOURS = (
    ("#E69F00", "black"),
    ("#56B4E9", "black"),
    ("#009E73", "white"),
    ("#F0E442", "black"),
    ("#D55E00", "white"),
    ("#0072B2", "white"),
    ("#CC79A7", "black"),
)
_PLAIN, _DOT, _DOUBT = ("black", "white"), ("#00E5FF", "black"), ("#FF00C8", "white")
DOUBTFUL = 0.75  # A lower score is marked.
_MOST_BOXES = 60  # More would hide the objects, and so would
_LEAST_SIDE = 1 / 45  # smaller ones, as a share of the photograph's side.
_SMALLEST_FONT, _STRIP_ROWS = 9, 512


class _Line(NamedTuple):
    text: str
    font_size: int
    shades: _Shades

    @property
    def size(self) -> tuple[float, float]:
        text, font = lettered(self.text, self.font_size)
        height = 1.25 * self.font_size
        return max(font.getlength(text) + height / 2, height), height

    def draw(self, canvas: ImageDraw.ImageDraw, place: _Rectangle) -> None:
        text, font = lettered(self.text, self.font_size)
        canvas.rectangle(place, fill=self.shades[0])
        canvas.text(((place[0] + place[2]) / 2, (place[1] + place[3]) / 2), text, self.shades[1], font, anchor="mm")


def draw_boxes(
    pixels: np.ndarray,
    boxes: Sequence[Sequence[float]],
    caption: str,
    notes: Sequence[str] = (),
    kinds: Sequence[str] = (),
    labels: Sequence[str] = (),
    scores: Sequence[float] = (),
    zone: Sequence[Sequence[float]] = (),
) -> Image.Image:
    """Returns the photograph with `boxes` (in pixels) numbered from 1, or with dots where they are many or small.

    `caption` stands under any `notes` in a corner without an object, or else in a strip that is added below. With
    several `kinds`, each object has the colour of its label. One with a low score is marked as doubtful.
    """
    (height, width), rectangles = pixels.shape[:2], [ordered(box) for box in boxes]
    scale = (width * height) ** 0.5
    usual_side = float(np.median([min(x1 - x0, y1 - y0) for x0, y0, x1, y1 in rectangles] or [scale]))
    as_dots = len(boxes) > _MOST_BOXES or (len(boxes) > 10 and usual_side < _LEAST_SIDE * scale)
    are_doubtful = [score < DOUBTFUL for score in scores] or [False] * len(boxes)
    is_by_kind, text_size = len(kinds) > 1, max(11, round(scale / 32))
    turns = [kinds.index(labels[at]) if is_by_kind else at for at in range(len(boxes))]
    colours = [_DOT if as_dots and not is_by_kind else _COLOURS[turn % len(_COLOURS)] for turn in turns]

    note_size = max(_SMALLEST_FONT, round(0.7 * text_size))
    lines = [_Line(line, note_size, _PLAIN) for note in notes for line in _wrapped(note, width, note_size)]
    for at, kind in enumerate(kinds if is_by_kind else ()):
        lines.append(_Line(f"{kind}: {list(labels).count(kind)}", note_size, _COLOURS[at % len(_COLOURS)]))
    if any(are_doubtful):
        lines.append(_Line(f"{sum(are_doubtful)} doubtful: {'ringed' if as_dots else 'marked ?'}", note_size, _DOUBT))
    lines += [_Line(line, text_size, _PLAIN) for line in _wrapped(caption, width, text_size)]
    taken = _place_lines(lines, (width, height), rectangles)

    image = Image.new("RGB", (width, max(height, round(taken[-1][3]))))
    for top in range(0, height, _STRIP_ROWS):  # A large photograph is not copied twice.
        image.paste(Image.fromarray(pixels[top : top + _STRIP_ROWS]), (0, top))
    canvas, thin = ImageDraw.Draw(image), max(1, round(scale / 700))
    for colour, line_width in (("black", 4 * thin), ("white", 2 * thin)) if zone else ():
        canvas.line([(x, y) for x, y in (*zone, zone[0])], colour, line_width, "curve")
    line_width = max(1, min(max(2, round(scale / 220)), round(usual_side / 12)))
    for box, (colour, _), is_doubtful in zip(rectangles, colours, are_doubtful, strict=True):
        if as_dots:
            _draw_dot(
                canvas,
                box,
                float(np.clip(usual_side / 5, max(scale / 350, 2), max(scale / 90, 2))),
                colour,
                is_doubtful,
            )
        else:
            canvas.rectangle(np.add(box, (-thin, -thin, thin, thin)).tolist(), outline="black", width=line_width + thin)
            canvas.rectangle(box, outline=colour, width=line_width)
    for line, place in zip(lines, taken, strict=True):
        line.draw(canvas, place)
    number_size = min(text_size, max(_SMALLEST_FONT, round(usual_side / 3)))
    for at, box in enumerate(() if as_dots else rectangles):
        line = (
            _Line(f"{at + 1}?", number_size, _DOUBT)
            if are_doubtful[at]
            else _Line(str(at + 1), number_size, colours[at])
        )
        taken.append(_place_label(box, line.size, (width, height), taken))
        line.draw(canvas, taken[-1])
    return image


def _draw_dot(canvas: ImageDraw.ImageDraw, box: _Rectangle, radius: float, colour: str, is_doubtful: bool) -> None:
    """A bright dot with a black edge shows on any ground."""
    centre, edge = ((box[0] + box[2]) / 2, (box[1] + box[3]) / 2), max(1, round(radius / 3))
    if is_doubtful:
        canvas.circle(centre, 2 * radius + edge, _DOUBT[0], "white", edge)
    canvas.circle(centre, radius, colour, "black", edge)


def _place_lines(lines: Sequence[_Line], frame: tuple[int, int], objects: Sequence[_Rectangle]) -> list[_Rectangle]:
    widths, heights = np.transpose([line.size for line in lines]).tolist()
    tops, total = np.cumsum([0, *heights]).tolist(), sum(heights)

    def stacked(is_right: bool, top: float) -> list[_Rectangle]:
        lefts = [max(frame[0] - width, 0) * is_right for width in widths]
        return [(left, top + tops[at], left + widths[at], top + tops[at + 1]) for at, left in enumerate(lefts)]

    corners = [stacked(is_right, top) for top in (frame[1] - total, 0) for is_right in (False, True)]
    is_free = (total <= frame[1] and not any(_intersect(a, b) for a in own for b in objects) for own in corners)
    return next((own for own, free in zip(corners, is_free, strict=True) if free), stacked(False, frame[1]))


def _wrapped(text: str, width: int, font_size: int) -> list[str]:
    return textwrap.wrap(text, max(20, round(1.8 * width / font_size)), max_lines=3, placeholder=" ...") or [""]


def ordered(box: Sequence[float]) -> _Rectangle:
    """Pillow refuses a box that is inside out, which a feature file may have."""
    return min(box[0], box[2]), min(box[1], box[3]), max(box[0], box[2]), max(box[1], box[3])


def _place_label(
    box: Sequence[float], size: tuple[float, float], frame: tuple[int, int], taken: Sequence[_Rectangle]
) -> _Rectangle:
    """The first corner of `box` where a label stays in the frame and covers the fewest other labels."""
    (x0, y0, x1, y1), (width, height) = box, size
    places = []
    for top in (y0 - height, y0, y1, y1 - height):
        for left in (x0, x1 - width):
            x, y = max(min(left, frame[0] - width), 0), max(min(top, frame[1] - height), 0)
            places.append((x, y, x + width, y + height))
    return min(places, key=lambda place: sum(_intersect(place, other) for other in taken))


def _intersect(first: _Rectangle, second: _Rectangle) -> bool:
    return first[0] < second[2] and second[0] < first[2] and first[1] < second[3] and second[1] < first[3]
