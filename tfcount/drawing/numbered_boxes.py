"""Draws the counted boxes and the answer on a photograph."""

import textwrap
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from PIL import Image, ImageDraw

from tfcount.drawing.fonts import lettered

_Rectangle: TypeAlias = tuple[float, float, float, float]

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
_MOST_NUMBERED = 60  # More numbers would hide the objects.
_SMALLEST_FONT = 9


def draw_boxes(
    pixels: np.ndarray,
    boxes: Sequence[Sequence[float]],
    caption: str,
    notes: Sequence[str] = (),
    kinds: Sequence[str] = (),
    labels: Sequence[str] = (),
) -> Image.Image:
    """Returns an image of the same size, with `boxes` (in pixels), and `caption` in its lower left under any `notes`.

    The boxes are numbered from 1 where there is room. With several `kinds`, each box has the colour of its label.
    """
    image = Image.fromarray(pixels)
    canvas, scale = ImageDraw.Draw(image), (image.width * image.height) ** 0.5
    sides = [min(abs(x1 - x0), abs(y1 - y0)) for x0, y0, x1, y1 in boxes]
    usual_side = float(np.median(sides)) if sides else scale
    text_size = max(11, round(scale / 32))
    number_size = min(text_size, max(_SMALLEST_FONT, round(usual_side / 3)))
    line_width = max(1, min(max(2, round(scale / 220)), round(usual_side / 12)))
    is_by_kind = len(kinds) > 1
    colours = [_COLOURS[(kinds.index(labels[at]) if is_by_kind else at) % len(_COLOURS)] for at in range(len(boxes))]
    for box, (colour, _) in zip(boxes, colours, strict=True):
        canvas.rectangle(ordered(box), outline=colour, width=line_width)

    def size_of(text: str, font_size: int) -> tuple[float, float]:
        height = 1.25 * font_size
        return max(canvas.textlength(*lettered(text, font_size)) + height / 2, height), height

    def label(text: str, font_size: int, place: _Rectangle, background: str, ink: str) -> None:
        text, font = lettered(text, font_size)
        canvas.rectangle(place, fill=background)
        canvas.text(((place[0] + place[2]) / 2, (place[1] + place[3]) / 2), text, ink, font, anchor="mm")

    note_size, plain = max(_SMALLEST_FONT, round(0.7 * text_size)), ("black", "white")
    lines = [(line, text_size, plain) for line in _wrapped(caption, image.width, text_size)]
    if is_by_kind:
        legend = (f"{kind}: {list(labels).count(kind)}" for kind in kinds)
        lines[:0] = [(text, note_size, _COLOURS[at % len(_COLOURS)]) for at, text in enumerate(legend)]
    lines[:0] = [(line, note_size, plain) for note in notes for line in _wrapped(note, image.width, note_size)]
    taken, bottom = list[_Rectangle](), float(image.height)
    for text, font_size, shades in reversed(lines):
        width, height = size_of(text, font_size)
        taken.append((0.0, bottom - height, width, bottom))
        label(text, font_size, taken[-1], *shades)
        bottom -= height
    if len(boxes) <= _MOST_NUMBERED:
        for number, (box, shades) in enumerate(zip(boxes, colours, strict=True), 1):
            taken.append(_place_label(box, size_of(str(number), number_size), image.size, taken))
            label(str(number), number_size, taken[-1], *shades)
    return image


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
