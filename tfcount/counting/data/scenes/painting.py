"""What a made scene consists of, and how it becomes pixels. It does not import TensorFlow."""

import dataclasses
import io
from collections.abc import Callable
from typing import Literal

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter

from tfcount.formats.examples import Box, Question

WHOLE: Box = (0.0, 0.0, 1.0, 1.0)
Colour = tuple[int, ...]


@dataclasses.dataclass(frozen=True)
class Paste:
    """Puts the part `window` of a photograph at `place`. Both are in 0-1. `angle` is in degrees."""

    image: str
    window: Box
    place: Box
    outline: Literal["none", "oval", "rounded"] = "none"
    mirrored: bool = False
    angle: float = 0.0
    brightness: float = 1.0


@dataclasses.dataclass(frozen=True)
class Scene:
    """A square picture with its labels.

    Attributes:
        shades: The background fades from the first at the top to the second.
        noise: The standard deviation of the grain, in levels.
        detail: The picture is stored as a JPEG with this side, and enlarged again. 0 leaves it sharp.
    """

    pastes: tuple[Paste, ...]
    questions: tuple[Question, ...]
    shades: tuple[Colour, Colour] = ((0, 0, 0), (0, 0, 0))
    noise: float = 0.0
    detail: int = 0


def paint(scene: Scene, side: int, photograph: Callable[[str], Image.Image]) -> np.ndarray:
    fade = np.linspace(*scene.shades, side).round().astype(np.uint8)
    canvas = Image.fromarray(np.repeat(fade[:, None], side, axis=1))
    for paste in scene.pastes:
        _put(canvas, paste, photograph(paste.image))
    if scene.noise:
        grain = np.random.default_rng(len(scene.pastes)).normal(0, scene.noise, (side, side, 1))
        canvas = Image.fromarray(np.clip(np.asarray(canvas) + grain, 0, 255).astype(np.uint8))
    if 0 < scene.detail < side:
        canvas.resize((scene.detail, scene.detail)).save(file := io.BytesIO(), "JPEG", quality=85)
        return np.asarray(Image.open(file))
    return np.asarray(canvas)


def _put(canvas: Image.Image, paste: Paste, source: Image.Image) -> None:
    x0, y0, x1, y1 = (round(edge * canvas.width) for edge in paste.place)
    size = width, height = max(x1 - x0, 1), max(y1 - y0, 1)
    left, top, right, bottom = np.multiply(paste.window, source.size * 2).tolist()
    part = source.resize(size, box=(left, top, right, bottom))
    if paste.mirrored:
        part = part.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    part = ImageEnhance.Brightness(part).enhance(paste.brightness)
    if paste.outline == "none":
        canvas.paste(part, (x0, y0))
        return
    mask, frame = Image.new("L", size), (0, 0, width - 1, height - 1)
    if paste.outline == "oval":
        ImageDraw.Draw(mask).ellipse(frame, 255)
    else:
        ImageDraw.Draw(mask).rounded_rectangle(frame, min(size) // 5, 255)
    part.putalpha(mask.filter(ImageFilter.GaussianBlur(min(size) / 50)))
    part = part.rotate(paste.angle, Image.Resampling.BILINEAR, expand=True)
    canvas.paste(part, (x0 + (width - part.width) // 2, y0 + (height - part.height) // 2), part)
