"""Draws what a counter made of every region: its weight, or its chance at each step (Trott et al., Figures 8 and 9)."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from tfcount.drawing.fonts import lettered
from tfcount.drawing.numbered_boxes import draw_boxes, ordered

_PINK, _BLUE = (255, 64, 160), (0, 114, 255)
_MOST_OPACITY = 0.55  # So that the object shows through
_PANEL, _GAP, _TITLE, _COLUMNS = 420, 8, 26, 4
_MOST_PANELS = 24  # A longer count shows steps at even intervals.


@dataclasses.dataclass(frozen=True)
class Steps:
    """An IRLC's count: all its `boxes (N, 4)` in 0-1, and the `logits`, `interactions` and `picks` that it gave."""

    boxes: np.ndarray
    logits: np.ndarray
    interactions: np.ndarray
    picks: Sequence[int]

    def chances(self) -> Iterator[np.ndarray]:
        """Before each pick and after the last: the probability of each region, and then of stopping."""
        logits = self.logits.astype(np.float64)
        for pick in (*self.picks, None):
            odds = np.exp(logits - logits.max())
            yield odds / odds.sum()
            if pick is not None:
                logits[:-1] += self.interactions[pick]
                logits[pick] = -np.inf


def draw_weights(
    pixels: np.ndarray, boxes: Sequence[Sequence[float]], weights: Sequence[float], caption: str
) -> Image.Image:
    """An image of the same size, with `boxes` (in pixels) shaded by their `weights` in 0-1."""
    return draw_boxes(np.asarray(_shade(Image.fromarray(pixels), boxes, weights)), [], caption)


def draw_steps(pixels: np.ndarray, steps: Steps, answer: str) -> Image.Image:
    """A sheet with a panel for each step. Counted boxes are blue, and the others pink by their chance to be next."""
    scale = _PANEL / max(pixels.shape[:2])
    width, height = (max(1, round(side * scale)) for side in pixels.shape[1::-1])
    photograph, boxes = Image.fromarray(pixels).resize((width, height)), steps.boxes * ((width, height) * 2)
    shown = np.unique(np.linspace(0, len(steps.picks), _MOST_PANELS).round().astype(int)).tolist()
    panels, cell = len(shown), (max(width, _PANEL * 2 // 3) + _GAP, height + _TITLE + _GAP)
    size = (min(panels, _COLUMNS) * cell[0] + _GAP, math.ceil(panels / _COLUMNS) * cell[1] + _TITLE)
    sheet, font = Image.new("RGB", size, "white"), ImageFont.load_default(15)
    canvas = ImageDraw.Draw(sheet)
    answer, answer_font = lettered(answer, 15)
    canvas.text((_GAP, _TITLE / 2), answer, "black", answer_font, anchor="lm", stroke_width=0.3)
    for place, (step, chances) in enumerate(own for own in enumerate(steps.chances()) if own[0] in shown):
        panel = _shade(photograph, boxes, chances[:-1])
        for box in boxes[list(steps.picks[:step])]:
            ImageDraw.Draw(panel).rectangle(ordered(box), outline=_BLUE, width=3)
        x, y = _GAP + place % _COLUMNS * cell[0], _TITLE + place // _COLUMNS * cell[1]
        title = f"{step} counted; chance of stopping {chances[-1]:.0%}"
        canvas.text((x, y + _TITLE / 2), title, "black", font, anchor="lm")
        sheet.paste(panel, (x, y + _TITLE))
    return sheet


def _shade(photograph: Image.Image, boxes: Any, weights: Any) -> Image.Image:
    image = photograph.copy()
    canvas, line_width = ImageDraw.Draw(image, "RGBA"), max(1, round(math.sqrt(image.width * image.height) / 220))
    for index in np.argsort(weights):
        weight = float(weights[index])
        fill, outline = ((*_PINK, round(255 * opacity)) for opacity in (_MOST_OPACITY * weight, math.sqrt(weight)))
        canvas.rectangle(ordered(boxes[index]), fill, outline, line_width)
    return image
