"""Draws what a counter made of every region: its weight, or its chance at each step (Trott et al., Figures 8 and 9)."""

import dataclasses
import math
from collections.abc import Sequence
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
    """A count, pick by pick: all the regions' `boxes (N, 4)` in 0-1, and the indices of the `picks`."""

    boxes: np.ndarray
    picks: np.ndarray

    def after(self, step: int) -> tuple[np.ndarray, float | None]:
        """Returns each region's probability after so many picks, and that of stopping there, if the model has one."""
        raise NotImplementedError


@dataclasses.dataclass(frozen=True)
class PolicySteps(Steps):
    """The paper's IRLC, whose softmax is over the regions and the terminal action."""

    logits: np.ndarray
    interactions: np.ndarray

    def after(self, step: int) -> tuple[np.ndarray, float | None]:
        logits = self.logits + np.append(self.interactions[self.picks[:step]].sum(axis=0), 0)
        logits[self.picks[:step]] = -np.inf
        odds = np.exp(logits - logits.max())
        return odds[:-1] / odds.sum(), float(odds[-1] / odds.sum())


@dataclasses.dataclass(frozen=True)
class RankedSteps(Steps):
    """Picks in the order of their `scores`. Several tiles, or kinds, have no `count_probabilities` in common."""

    scores: np.ndarray
    count_probabilities: np.ndarray | None = None

    def after(self, step: int) -> tuple[np.ndarray, float | None]:
        left = np.where(np.arange(len(self.scores)) < step, 0, self.scores)
        return left, None if self.count_probabilities is None else float(self.count_probabilities[step])


def draw_weights(
    pixels: np.ndarray, boxes: Sequence[Sequence[float]], weights: Sequence[float], caption: str
) -> Image.Image:
    """An image of the same size, with `boxes` (in pixels) shaded by their `weights` in 0-1."""
    return draw_boxes(np.asarray(_shade(Image.fromarray(pixels), boxes, weights)), [], caption)


def draw_steps(pixels: np.ndarray, steps: Steps, answer: str) -> Image.Image:
    """A sheet with a panel for each step. Counted boxes are blue, and the others pink by their probability."""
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
    for place, step in enumerate(shown):
        chances, of_stopping = steps.after(step)
        panel = _shade(photograph, boxes, chances)
        for box in boxes[steps.picks[:step]]:
            ImageDraw.Draw(panel).rectangle(ordered(box), outline=_BLUE, width=3)
        x, y = _GAP + place % _COLUMNS * cell[0], _TITLE + place // _COLUMNS * cell[1]
        title = f"{step} counted" + ("" if of_stopping is None else f"; chance of stopping here {of_stopping:.0%}")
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
