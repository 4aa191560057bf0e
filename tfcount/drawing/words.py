"""Draws a caption as a sheet: the photograph, and for each word a copy that lights up where the word came from."""

import math
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from tfcount.drawing.fonts import lettered

_SHEET_WIDTH = 1200
_GAP = 8
_LABEL_HEIGHT = 34
_FONT_SIZE = 22
_BOX_COLOUR = "#F0E442"
_DARKEST = 0.25
_HEAT_CELLS = 24


def draw_words(
    pixels: np.ndarray,
    title: str,
    words: Sequence[str],
    outlines: Sequence[Sequence[Sequence[float]]],
    region_boxes: np.ndarray,
    attention: np.ndarray,
) -> Image.Image:
    """Each word has `outlines` in pixels, and in `attention (T, N)` a probability for `region_boxes (N, 4)` in 0-1."""
    photograph, aspect = Image.fromarray(pixels), float(np.clip(pixels.shape[0] / pixels.shape[1], 0.25, 2))
    # The photograph itself takes two rows and two columns of the sheet.
    columns = min(range(3, 9), key=lambda n: abs(math.ceil((len(words) + 4) / n) * (aspect + 0.15) / n - 0.6))
    rows = max(math.ceil((len(words) + 4) / columns), 2)
    width = (_SHEET_WIDTH - _GAP) // columns - _GAP
    height = round(width * aspect)
    step_x, step_y, top = width + _GAP, height + _LABEL_HEIGHT, _LABEL_HEIGHT + 2 * _GAP
    sheet = Image.new("RGB", (columns * step_x + _GAP, top + rows * step_y), "white")
    canvas = ImageDraw.Draw(sheet)

    def label(text: str, centre: tuple[float, float], room: int, size: float) -> None:
        size *= min(1, room / max(canvas.textlength(*lettered(text, size)), 1))
        text, font = lettered(text, max(size, 6))
        canvas.text(centre, text, "black", font, anchor="mm")

    label(title, (sheet.width / 2, top / 2), sheet.width - 2 * _GAP, 1.3 * _FONT_SIZE)
    large = _fitted(photograph, width + step_x, height + step_y)
    sheet.paste(large, (_GAP + (width + step_x - large.width) // 2, top + (height + step_y - large.height) // 2))
    small = _fitted(large, width, height)
    places = ((row, column) for row, column in np.ndindex(rows, columns) if row >= 2 or column >= 2)
    for word, boxes, chances, (row, column) in zip(words, outlines, attention, places, strict=False):
        x, y = _GAP + column * step_x, top + row * step_y
        lit = _spotlight(small, region_boxes, chances)
        for box in np.divide(boxes, np.tile(photograph.size, 2)) * (np.tile(lit.size, 2) - 1):
            ImageDraw.Draw(lit).rectangle(box.tolist(), outline=_BOX_COLOUR, width=2)
        sheet.paste(lit, (x + (width - small.width) // 2, y + height - small.height))
        label(word, (x + width / 2, y + height + _LABEL_HEIGHT / 2.2), width, _FONT_SIZE)
    return sheet


def _fitted(image: Image.Image, width: int, height: int) -> Image.Image:
    scale = min(width / image.width, height / image.height)
    return image.resize((max(round(image.width * scale), 1), max(round(image.height * scale), 1)))


def _spotlight(image: Image.Image, boxes: np.ndarray, chances: np.ndarray) -> Image.Image:
    """Dims each point by how little attention the regions over it have."""
    centres = (np.arange(_HEAT_CELLS) + 0.5) / _HEAT_CELLS
    in_x, in_y = ((boxes[:, axis, None] <= centres) & (centres < boxes[:, axis + 2, None]) for axis in (0, 1))
    heat = np.einsum("n,ny,nx->yx", chances, in_y, in_x).astype(np.float32)
    light = np.asarray(Image.fromarray(heat / max(heat.max(), 1e-9)).resize(image.size, Image.Resampling.BILINEAR))
    return Image.fromarray((np.asarray(image) * (_DARKEST + (1 - _DARKEST) * light[..., None])).astype(np.uint8))
