"""Draws tiles of invented objects, in the ways that things lie at work: scattered, heaped, packed or shelved.

Labelled photographs have a few dozen kinds of object, and a matcher would learn those. Here each is new.
"""

import dataclasses
import io
import itertools
import string
from collections.abc import Iterator

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from tfcount.counting.tiled.matching.data import crops, sprites
from tfcount.counting.tiled.matching.data.crops import Tile
from tfcount.counting.tiled.matching.data.sprites import Kind, Texture

_LAYOUTS = {"scattered": 5, "heaped": 4, "packed": 2, "rows": 2, "shelves": 1.3}
_MEMBERS, _LEAST_VISIBLE = 10, 0.3

_Place = tuple[float, float, float, int]  # A centre, a factor on the size, and which sprite


class DrawnScene:
    """One scene's kinds, light and ground. Each call of `tile` shows another part of it."""

    def __init__(self, side: int, random: np.random.Generator, texture: Texture) -> None:
        self._side, self._random, self._texture = side, random, texture
        self._layout, self._size = sprites.choose(_LAYOUTS, random), crops.object_side(random)
        self._light, self._turn = random.normal(0, 0.4, 2), random.uniform(0, np.pi)
        self._spread = random.choice([0.03, 0.1, 0.2, 0.4], p=[0.35, 0.3, 0.2, 0.15])
        self._is_aligned = self._layout in ("packed", "shelves") or (self._layout == "rows" and random.random() < 0.8)
        kinds = [self._first_kind()]
        for _ in range(random.choice(3, p=[0.5, 0.35, 0.15]) * (self._layout not in ("packed", "shelves"))):
            kinds.append(sprites.invent(random, texture))
        self._has_twin = len(kinds) > 1 and not {"colour", "outline"} & kinds[0].varies and random.random() < 0.3
        if self._has_twin:
            changed = ("colours",) if random.random() < 0.6 else ("outline", "aspect")
            kinds[1] = dataclasses.replace(kinds[0], **{name: getattr(kinds[1], name) for name in changed})
        self._sizes = [1.0, *np.exp(random.normal(0, 0.1 if self._has_twin else 0.4, len(kinds) - 1))]
        self._sprites = [self._sprite(kind) for kind in kinds for _ in range(_MEMBERS)]
        self._ground_colour = self._colour_apart(kinds[0].colours[0])
        self._style = random.random(10)

    def tile(self, is_first: bool) -> Tile:
        """A later tile may well hold none of the first kind."""
        random, side = self._random, self._side
        picture, owners = self._ground(), np.full((side, side), -1)
        overlap = {"scattered": 0.06 * (self._style[0] < 0.5), "heaped": 0.45 * self._style[0]}.get(self._layout, 1.0)
        placed: list[tuple[int, int]] = []
        is_bare = not is_first and random.random() < 0.2
        for x, y, factor, which in self._places():
            kind, sprite = which // _MEMBERS, self._sprites[which]
            zoom = self._size * self._sizes[kind] * factor / np.sqrt(sprite.width * sprite.height)
            width, height = (max(round(own * zoom), 2) for own in sprite.size)
            left, top = round(x - width / 2), round(y - height / 2)
            if (is_bare and not kind) or not (-width < left < side and -height < top < side):
                continue
            sprite = sprite.resize((width, height), Image.Resampling.BILINEAR)
            is_solid = np.asarray(sprite)[..., 3] > 127
            under = owners[max(top, 0) : top + height, max(left, 0) : left + width]
            shown = is_solid[max(-top, 0) :, max(-left, 0) :][: under.shape[0], : under.shape[1]]
            if shown.any() and np.mean(under[shown] >= 0) <= overlap:
                self._paste(picture, sprite, left, top)
                under[shown] = len(placed)
                placed.append((kind, int(is_solid.sum())))
        return Tile(self._photographed(picture), self._labels(owners, placed))

    def _first_kind(self) -> Kind:
        random = self._random
        if self._layout == "packed":
            kind = sprites.invent(random, self._texture, sprites.choose({"ring": 3, "oval": 2, "box": 0.5}, random))
            return dataclasses.replace(kind, aspect=random.uniform(1, 1.12), varies=kind.varies - {"outline"})
        if self._layout == "shelves":
            kind, self._turn = sprites.invent(random, self._texture, "box"), np.pi / 2 * (random.random() < 0.8)
            return dataclasses.replace(kind, pattern="printed", bevel=0.2, varies=frozenset({"colour", "texture"}))
        return sprites.invent(random, self._texture)

    def _sprite(self, kind: Kind) -> Image.Image:
        random = self._random
        own = sprites.member(kind, random, self._texture)
        if self._layout == "shelves":
            own = dataclasses.replace(own, aspect=max(own.aspect * np.exp(random.normal(0, 0.3)), 1))
        angle = self._turn + random.normal(0, 0.03) if self._is_aligned else random.uniform(0, 2 * np.pi)
        sprite = sprites.draw(own, angle, self._light)
        return sprite.crop(sprite.getbbox())

    def _colour_apart(self, colour: np.ndarray) -> np.ndarray:
        ground = sprites.colour(self._random)
        return ground if np.abs(ground - colour).max() > 0.12 else (colour + 0.3) % 1

    def _places(self) -> Iterator[_Place]:
        random, side, size = self._random, self._side, self._size
        shares = random.dirichlet([3.0, *[1.5] * (len(self._sizes) - 1)])
        tilt, centre = random.normal(0, 0.5) * (self._style[1] < 0.25), random.uniform(0.1, 0.9, 2) * side
        reach = side * (random.uniform(0.3, 0.8) if random.random() < 0.6 else 2)
        if self._layout == "shelves":
            yield from self._shelves()
            return
        if self._layout in ("packed", "rows"):
            points, spread = self._lattice(), min(self._spread, 0.06)
        else:
            most = min((side / size) ** 2, 130)
            number = most * random.uniform(1.5, 4) if self._layout == "heaped" else most ** random.uniform(0.3, 1)
            points, spread = random.uniform(-size / 3, side + size / 3, (round(number), 2)), self._spread
            reach = reach if self._layout == "heaped" else 2 * side
        for x, y in points[np.hypot(*(points - centre).T) < reach][:400]:
            factor = np.exp(np.clip(random.normal(0, spread), -0.9, 0.9) + tilt * (y / side - 0.5) * (spread > 0.06))
            yield x, y, factor, int(random.choice(len(shares), p=shares)) * _MEMBERS + int(random.integers(_MEMBERS))

    def _lattice(self) -> np.ndarray:
        random, sprite, is_packed = self._random, self._sprites[0], self._layout == "packed"
        pitch = self._size * np.array(sprite.size) / np.sqrt(sprite.width * sprite.height)
        pitch = (
            pitch * (0.97, 0.86) if is_packed else pitch * (1 + self._style[2:4] ** 3) * (1.2 - 0.2 * self._is_aligned)
        )
        steps = np.array(list(itertools.product(range(-22, 23), repeat=2)), float)
        steps[:, 0] += steps[:, 1] % 2 / 2 * is_packed
        points = (steps + random.normal(0, 0.04, steps.shape) + random.random(2)) * pitch
        angle = random.normal(0, 0.3 if is_packed else 0.08)
        points = points @ np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        is_there = (np.abs(points).max(axis=1) < self._side / 2 + self._size) & (random.random(len(points)) > 0.06)
        return np.asarray(points[is_there] + self._side / 2)

    def _shelves(self) -> Iterator[_Place]:
        """Runs of one product stand on each shelf."""
        random, size, floor = self._random, self._size, 0.0
        factors = np.exp(np.linspace(-0.35, 0.35, _MEMBERS))
        shapes = [
            size * f * np.array(s.size) / np.sqrt(np.prod(s.size)) for f, s in zip(factors, self._sprites, strict=True)
        ]
        while floor < self._side + size:
            floor += max(shape[1] for shape in shapes) * (random.uniform(1, 1.25) if floor else random.uniform(0.1, 1))
            x = -random.uniform(0, size)
            while x < self._side:
                which, is_gap = int(random.integers(_MEMBERS)), random.random() < 0.1
                for _ in range(random.integers(1, 5)):
                    width, height = shapes[which]
                    yield from [] if is_gap else [(x + width / 2, floor - height / 2, factors[which], which)]
                    x += width * random.uniform(1, 1.12)

    def _ground(self) -> Image.Image:
        """A cloth or a table, with what is easily taken for objects: dust, rims, rules and handwriting."""
        random, side, style = self._random, self._side, self._style
        texture, ramp = self._texture(side), np.linspace(-1, 1, side)[:, None, None] * random.normal(0, 0.1)
        ground = self._ground_colour * (1 + ramp) + style[4] ** 3 * (texture - texture.mean(axis=(0, 1)))
        ground *= 0.35 if self._layout in ("packed", "shelves") and style[5] < 0.6 else 1
        picture = Image.fromarray((ground.clip(0, 1) * 255).astype(np.uint8))
        pen, ink = ImageDraw.Draw(picture), tuple((sprites.colour(random).clip(0, 1) * 255).astype(int))
        for x, y in random.uniform(0, side, (random.integers(60) * (style[6] < 0.35), 2)):
            pen.ellipse((x, y, *((x, y) + random.uniform(0.02, 0.2, 2) * self._size)), ink)
        for at in np.arange(random.uniform(0, 30), side, 20 + 500 * style[7]) if style[7] < 0.12 else ():
            pen.line((at, 0, at + 3, side), ink)
            pen.line((0, at, side, at - 3), ink)
        if random.random() < 0.25:
            centre, radius = random.uniform(-side, 2 * side, 2), random.uniform(0.8, 1.5) * side
            pen.ellipse((*(centre - radius), *(centre + radius)), None, ink, int(random.integers(2, 16)))
        for _ in range(random.integers(1, 4) * (random.random() < 0.2)):
            text = "".join(random.choice(list(string.ascii_letters + string.digits), 8))
            font = ImageFont.load_default(self._size * random.uniform(0.5, 1.6))
            pen.text(tuple(random.uniform(-20, side, 2)), text, ink, font, stroke_width=int(random.integers(2)))
        return picture

    def _paste(self, picture: Image.Image, sprite: Image.Image, left: int, top: int) -> None:
        if self._style[8] < 0.7:
            shadow = Image.new("L", (sprite.width + 12, sprite.height + 12))
            shadow.paste(round(230 * self._style[8]), (6, 6), sprite)
            x, y = (np.array([left, top]) - 6 - self._light * self._size * 0.2).round().astype(int).tolist()
            picture.paste((0, 0, 0), (x, y), shadow.filter(ImageFilter.BoxBlur(min(self._size / 14, 4.0))))
        picture.paste(sprite, (left, top), sprite)

    def _photographed(self, picture: Image.Image) -> Image.Image:
        blur, file = min(2.5 * self._style[9] ** 2, self._size / 16), io.BytesIO()
        pixels = np.asarray(picture.filter(ImageFilter.GaussianBlur(0.3 + float(blur))), np.float32)
        pixels += self._random.normal(0, 6 * self._style[3], (self._side, self._side, 1))
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(
            file, "JPEG", quality=round(45 + 50 * self._style[2])
        )
        return Image.open(file).convert("RGB")

    def _labels(self, owners: np.ndarray, placed: list[tuple[int, int]]) -> dict[str, np.ndarray]:
        from scipy import ndimage  # Slow to import

        shown = np.bincount(owners.ravel() + 1, minlength=len(placed) + 1)[1:]
        boxes = list[list[tuple[int, ...]]]([] for _ in self._sizes)
        extents = ndimage.find_objects(owners + 1, len(placed)) if placed else []
        for (kind, area), own, extent in zip(placed, shown, extents, strict=True):
            if own > _LEAST_VISIBLE * area:
                boxes[kind].append((extent[1].start, extent[0].start, extent[1].stop, extent[0].stop))
        named = {f"kind {at + 1}": own for at, own in enumerate(boxes)}
        if self._has_twin:  # Exemplars of one of these may mean both, unless there is a counter-example.
            named["kinds 1 and 2"] = boxes[0] + boxes[1]
        return {name: np.reshape(own, (-1, 4)).astype(float) for name, own in named.items()}
