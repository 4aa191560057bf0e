"""Cuts training tiles out of a labelled photograph, at about the scale that its exemplars would choose."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter

from tfcount.backbones.dinov2 import PIXEL_MEAN
from tfcount.formats.examples import Question

_LEAST_VISIBLE = 0.35  # A tile holds an object of which it shows this share.
_MOST_ENLARGED = 3.5


class Tile(NamedTuple):
    picture: Image.Image
    boxes: dict[str, np.ndarray]  # Each class's, (N, 4) in pixels


def object_side(random: np.random.Generator) -> float:
    """In a tile's pixels. Objects are smaller than is best where a photograph would need too many tiles."""
    low, high = (24, 56) if random.random() < 0.75 else (9, 24)
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def cut(
    photograph: Image.Image, focus: Question, questions: Sequence[Question], side: int, random: np.random.Generator
) -> list[Tile]:
    """Returns a tile with one of the objects of `focus`, and another unless the first shows most of the photograph."""
    size = np.array(photograph.size)
    own = np.array(focus.boxes) * np.tile(size, 2)
    typical = np.exp(np.log(random.choice(own[:, 2:] - own[:, :2], 3)).mean())
    zoom = min(max(object_side(random) / typical, min(side / size.max(), 56 / typical)), _MOST_ENLARGED)
    window, look, tiles = np.minimum(side / zoom, size), _look(random), []
    for number in range(1 if window.prod() > 0.5 * size.prod() else 2):
        box = random.choice(own)
        near = (box[:2] + box[2:]) / 2 - random.uniform(0.15, 0.85, 2) * window
        corner = random.random(2) * (size - window) if number and random.random() < 0.5 else near
        corner = np.clip(corner, 0, size - window)
        shape = np.maximum(np.round(window * zoom), 1).astype(int)
        part = photograph.resize(tuple(shape), Image.Resampling.BICUBIC, (*corner, *np.minimum(corner + window, size)))
        picture = Image.new("RGB", (side, side), tuple(PIXEL_MEAN.round().astype(int)))
        picture.paste(_changed(part, look))
        moved = {q.text: (np.reshape(q.boxes or (), (-1, 2, 2)) * size - corner) * zoom for q in questions}
        tiles.append(Tile(picture, {text: _visible(boxes, shape) for text, boxes in moved.items()}))
    return tiles


def _visible(corners: np.ndarray, shape: np.ndarray) -> np.ndarray:
    clipped = np.clip(corners, 0, shape)
    shown, whole = (np.diff(own, axis=1).prod(axis=(1, 2)) for own in (clipped, corners))
    return np.asarray(clipped[shown > _LEAST_VISIBLE * whole].reshape(-1, 4))


def _look(random: np.random.Generator) -> tuple[np.ndarray, np.ndarray, float]:
    """One photograph's tiles share their order of channels, their contrast and their blur."""
    channels = random.permutation(3) if random.random() < 0.25 else np.arange(3)
    return channels, np.exp(random.normal(0, (0.3, 0.2, 0.15))), max(random.normal(-0.5, 0.7), 0)


def _changed(picture: Image.Image, look: tuple[np.ndarray, np.ndarray, float]) -> Image.Image:
    channels, factors, blur = look
    picture = Image.fromarray(np.asarray(picture)[..., channels])
    changes = (ImageEnhance.Color, ImageEnhance.Contrast, ImageEnhance.Brightness)
    for change, factor in zip(changes, factors, strict=True):
        picture = change(picture).enhance(factor)
    return picture.filter(ImageFilter.GaussianBlur(blur))
