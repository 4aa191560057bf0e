"""Invents kinds of small object, and draws their members with shading: grains, tablets, rings, screws, packets."""

import dataclasses
from collections.abc import Callable, Mapping

import numpy as np
from PIL import Image

SIDE = 72  # Of a sprite, in pixels
_OUTLINES = {"oval": 5, "capsule": 3, "box": 3, "drop": 2, "blob": 2, "polygon": 1, "ring": 3, "screw": 1, "legs": 1}
_PATTERNS = {"plain": 6, "halves": 1, "stripes": 1, "mottled": 3, "printed": 3, "scored": 1, "core": 1.5}
_Y, _X = (np.mgrid[:SIDE, :SIDE].astype(np.float32) + 0.5) / (SIDE / 2.1) - 1.05

Texture = Callable[[int], np.ndarray]  # Gives a square of a photograph with that side, in 0-1


@dataclasses.dataclass(frozen=True)
class Kind:
    outline: str
    aspect: float
    pattern: str
    colours: np.ndarray  # (2, 3)
    bevel: float  # The share of the radius that slopes. 1 is a dome.
    gloss: float
    rim: float  # How much darker the edge is
    detail: np.ndarray  # Numbers in 0-1, which each outline and pattern reads in its own way
    texture: np.ndarray
    varies: frozenset[str]  # What its members differ in: "colour", "texture" or "outline"


def choose(weights: Mapping[str, float], random: np.random.Generator) -> str:
    chances = np.array(list(weights.values()))
    return str(random.choice(list(weights), p=chances / chances.sum()))


def colour(random: np.random.Generator) -> np.ndarray:
    """Most things are dull: grey, white, or brown."""
    grey, warm = random.uniform(0.05, 1), np.array([1, 0.8, 0.55]) ** random.uniform(0, 1.6)
    return np.asarray([random.random(3), grey**0.6 * warm, grey + random.normal(0, 0.03, 3)][random.integers(3)])


def invent(random: np.random.Generator, texture: Texture, outline: str | None = None) -> Kind:
    outline = outline or choose(_OUTLINES, random)
    least, most = {"capsule": (1.8, 4.5), "screw": (2, 5), "drop": (1.3, 3), "ring": (1, 1.25)}.get(outline, (1, 3))
    is_round = outline in ("oval", "polygon", "blob") and random.random() < 0.55
    chances = {"colour": 0.25, "texture": 0.5, "outline": 0.1}
    return Kind(
        outline,
        1.0 if is_round else random.uniform(least, most),
        choose(_PATTERNS, random),
        np.stack([colour(random), colour(random)]),
        random.choice([1.0, random.uniform(0.05, 0.5)]),
        max(random.normal(0.1, 0.3), 0),
        max(random.normal(0.1, 0.3), 0),
        random.random(8),
        texture(SIDE),
        frozenset(name for name, chance in chances.items() if random.random() < chance),
    )


def member(kind: Kind, random: np.random.Generator, texture: Texture) -> Kind:
    other = invent(random, texture if "texture" in kind.varies else lambda _: kind.texture)
    colours = other.colours if "colour" in kind.varies else kind.colours * np.exp(random.normal(0, 0.08))
    own = dataclasses.replace(kind, colours=colours, texture=other.texture)
    if "outline" in kind.varies:
        outline = choose({"oval": 3, "capsule": 2, "box": 1}, random)
        return dataclasses.replace(own, outline=outline, aspect=min(other.aspect, 2.8), pattern=other.pattern)
    detail = random.random(8) if kind.outline in ("blob", "legs") else kind.detail
    return dataclasses.replace(own, aspect=max(kind.aspect * random.normal(1, 0.06), 1), detail=detail)


def draw(kind: Kind, angle: float, light: np.ndarray) -> Image.Image:
    """Returns it in RGBA, with its length turned by `angle`, and lit from the direction `light (2,)`."""
    along, across = _X * np.cos(angle) + _Y * np.sin(angle), (_Y * np.cos(angle) - _X * np.sin(angle)) * kind.aspect
    radius, hole = _radius(kind, along, across), 0.35 + 0.55 * kind.detail[0]
    depth = 1 - radius if kind.outline != "ring" else np.minimum(1 - radius, radius - hole) * 2 / (1 - hole)
    height = np.sqrt(1 - (1 - np.clip(depth / kind.bevel, 0, 1)) ** 2) * kind.bevel * SIDE / 2 / kind.aspect
    slope = np.stack(np.gradient(height)[::-1], axis=-1)
    lit = (0.8 - slope @ light) / np.sqrt(1 + np.square(slope).sum(-1)) / np.hypot(0.8, np.hypot(*light))
    shade = (0.45 + 0.6 * np.maximum(lit, 0)) * (1 - min(kind.rim, 0.8) * (depth < 0.13))
    pixels = (
        _surface(kind, along, across, radius) * shade[..., None] + (kind.gloss * np.maximum(lit, 0) ** 40)[..., None]
    )
    is_solid = depth > 0
    if kind.outline == "ring" and kind.detail[1] < 0.7:  # A pipe, whose inside is dark
        inside = 0.1 + kind.detail[2] * np.clip(0.3 - (_X * light[0] + _Y * light[1]), 0, 1) * radius
        pixels, is_solid = np.where(radius[..., None] < hole, kind.colours[0] * inside[..., None], pixels), radius < 1
    return Image.fromarray((np.dstack([pixels, is_solid]).clip(0, 1) * 255).astype(np.uint8))


def _radius(kind: Kind, along: np.ndarray, across: np.ndarray) -> np.ndarray:
    """Is 0 in the middle of the object, and 1 on its outline."""
    detail, turn, plain = kind.detail, np.arctan2(across, along), np.hypot(along, across)
    if kind.outline == "capsule":
        return np.hypot(np.maximum((np.abs(along) - 1) * kind.aspect + 1, 0), across)
    if kind.outline == "box":
        power = 4 + 20 * detail[0]
        return np.asarray(
            (np.abs(along) ** power + np.abs(across) ** power) ** (1 / power) * np.hypot(1, 1 / kind.aspect)
        )
    if kind.outline == "drop":
        return np.hypot(along, across * (1.1 + (0.2 + 0.5 * detail[0]) * along))
    if kind.outline == "blob":
        return np.asarray(
            plain * (1.2 + sum(0.2 * detail[n] * np.cos(n * turn + 6 * detail[n + 3]) for n in (2, 3, 4)))
        )
    if kind.outline == "polygon":
        sector = 2 * np.pi / (3 + int(4 * detail[0]))
        return np.asarray(plain * np.cos(turn % sector - sector / 2) / np.cos(sector / 2))
    if kind.outline == "screw":
        shaft = np.maximum(np.abs(across) * 2.2, np.abs(along) ** 8)
        return np.asarray(np.minimum(shaft, np.hypot((along - 0.78) * 5, across)))
    if kind.outline == "legs":
        legs = np.maximum(np.abs(np.sin(3 * turn + 6 * detail[1])) * plain * 4, plain)
        return np.asarray(np.minimum(np.hypot(along * 1.3, across * 2), legs))
    return plain


def _surface(kind: Kind, along: np.ndarray, across: np.ndarray, radius: np.ndarray) -> np.ndarray:
    (first, second), detail = kind.colours, kind.detail
    if kind.pattern == "printed":
        return np.asarray(kind.texture * 0.8 + first * 0.3)
    if kind.pattern == "mottled":
        return np.asarray(first * (1 + (0.4 + detail[5]) * (kind.texture - kind.texture.mean(axis=(0, 1)))))
    is_marked: np.ndarray = {
        "plain": radius < 0,
        "halves": along > 0,
        "stripes": np.sin((across if detail[6] < 0.5 else along) * (5 + 20 * detail[5])) > 0.3,
        "scored": np.abs(along) < 0.06,
        "core": radius < 0.25 + 0.5 * detail[5],
    }[kind.pattern]
    return np.asarray(np.where(is_marked[..., None], second if detail[7] < 0.6 else 0.65 * first, first))
