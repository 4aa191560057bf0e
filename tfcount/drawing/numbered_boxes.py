"""Draws numbered boxes and a caption on a photograph."""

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


def draw_boxes(pixels: np.ndarray, boxes: Sequence[Sequence[float]], caption: str) -> Image.Image:
    """Returns an image of the same size, with `boxes` (in pixels) numbered from 1 and `caption` in its lower left."""
    image = Image.fromarray(pixels)
    canvas = ImageDraw.Draw(image)
    scale = (image.width * image.height) ** 0.5
    font_size, line_width = max(11, round(scale / 32)), max(2, round(scale / 220))
    for index, box in enumerate(boxes):
        canvas.rectangle(ordered(box), outline=_COLOURS[index % len(_COLOURS)][0], width=line_width)

    def size_of(text: str) -> tuple[float, float]:
        height = 1.25 * font_size
        return max(canvas.textlength(*lettered(text, font_size)) + height / 2, height), height

    def label(text: str, place: _Rectangle, background: str, ink: str) -> None:
        text, font = lettered(text, font_size)
        canvas.rectangle(place, fill=background)
        canvas.text(((place[0] + place[2]) / 2, (place[1] + place[3]) / 2), text, ink, font, anchor="mm")

    width, height = size_of(caption)
    taken = [(0.0, image.height - height, width, float(image.height))]
    label(caption, taken[0], "black", "white")
    for index, box in enumerate(boxes):
        taken.append(_place_label(box, size_of(str(index + 1)), image.size, taken))
        label(str(index + 1), taken[-1], *_COLOURS[index % len(_COLOURS)])
    return image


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
