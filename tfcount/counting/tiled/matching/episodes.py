"""A matcher's training examples. An episode is a tile, exemplars of a class, and that class's objects in the tile."""

import dataclasses
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from tfcount.counting.data.question_records import QuestionRecord
from tfcount.counting.tiled.matching.exemplars import Tiles
from tfcount.counting.tiled.matching.head import CELLS
from tfcount.training import hold_out

TILES, CLASSES, BOXES = "tiles", "classes", "boxes"  # The cache's tables
_EXAMPLES, _COUNTER_EXAMPLES = (1, 1, 2, 3, 3, 3, 3, 4, 6, 6), 2
_SLOTS = max(_EXAMPLES) + _COUNTER_EXAMPLES
_SIDES = (0.028, 0.33)  # Of a tile. A class with smaller or larger objects would be counted at another scale.
_FOREIGN, _STRAY, _OPPOSED = (
    0.05,
    0.2,
    0.4,
)  # How often exemplars are of another scene, have a wrong one, or are opposed


def rows(
    records: Iterable[QuestionRecord], describe: Callable[[np.ndarray], Tiles]
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yields what `cache.tables` takes. A box is in tiles' sides, from the left of its scene's first tile."""
    first_tile = first_box = 0
    for record in records:
        width, side = record.regions.size or (1, 1)
        number, features = width // side, record.regions.features
        tiles = describe(features.reshape(number, -1, features.shape[-1]))
        pixels = np.round(255 * np.clip(tiles["pixels"], 0, 1)).astype(np.uint8)
        yield TILES, {"features": np.asarray(tiles["features"], np.float16), "pixels": pixels}
        scene = (first_box, first_box + sum(question.count for question in record.questions))
        for question in record.questions:
            boxes = np.array(question.boxes, np.float32) * np.array([number, 1, number, 1], np.float32)
            yield BOXES, {"box": boxes}
            places = {"tiles": (first_tile, first_tile + number), "boxes": (first_box, first_box + len(boxes))}
            facts = {"name": zlib.crc32(question.text.encode()), "split_hash": hold_out.split_hash(record.image)}
            is_usable = _SIDES[0] < np.exp(np.log(boxes[:, 2:] - boxes[:, :2] + 1e-6).mean()) < _SIDES[1]
            weight = is_usable * min(question.count / 5, 1.0) ** 1.5 / len(record.questions) ** 0.5
            yield CLASSES, {name: [own] for name, own in (places | facts | {"scene": scene, "weight": weight}).items()}
            first_box += len(boxes)
        first_tile += number


@dataclasses.dataclass(frozen=True)
class Episodes:
    """Draws episodes about some `classes`, which are rows of that table."""

    tables: Mapping[str, np.ndarray]
    classes: np.ndarray

    def batch(self, seeds: Iterable[Any]) -> dict[str, np.ndarray]:
        """An episode depends only on its seed."""
        thresholds = np.cumsum(self.classes["weight"])[:-1] / self.classes["weight"].sum()
        episodes = [self._episode(thresholds, np.random.default_rng(seed)) for seed in seeds]
        return {name: np.stack([own[name] for own in episodes]) for name in episodes[0]}

    def _episode(self, thresholds: np.ndarray, random: np.random.Generator) -> dict[str, np.ndarray]:
        """Each exemplar is in the `tile` itself, or else in one `other`."""
        own, source = self.classes[np.searchsorted(thresholds, random.random(2))]
        is_foreign = random.random() < _FOREIGN and own["name"] != source["name"]
        source, at = source if is_foreign else own, int(random.integers(*own["tiles"]))
        objects, in_tiles = self._boxes(own["boxes"], own)
        boxes, tiles, signs = self._exemplars(source, None if is_foreign else at, random)
        other, turn = next((tile for tile in tiles if tile != at), at), int(random.integers(8))
        episode = {"signs": signs, "is_other": tiles != at, "exemplars": turned_boxes(boxes, turn)}
        for prefix, row in (("", self.tables[TILES][at]), ("other_", self.tables[TILES][other])):
            episode |= {prefix + name: turned(row[name], turn) for name in ("features", "pixels")}
        side = np.exp(np.log(boxes[signs > 0, 2:] - boxes[signs > 0, :2]).mean())
        objects = turned_boxes(objects[(in_tiles == at) & (not is_foreign)], turn)
        return episode | labels(objects, side, CELLS * len(episode["features"]))

    def _boxes(self, span: np.ndarray, row: Any) -> tuple[np.ndarray, np.ndarray]:
        """Returns boxes in 0-1 of their tiles, and those tiles."""
        boxes = self.tables[BOXES]["box"][slice(*span)]
        tiles = ((boxes[:, 0] + boxes[:, 2]) // 2).astype(int)
        return boxes - np.outer(tiles, (1, 0, 1, 0)), row["tiles"][0] + tiles

    def _exemplars(self, row: Any, tile: int | None, random: np.random.Generator) -> tuple[np.ndarray, ...]:
        """People draw around whole objects, though loosely. A detector's boxes are looser, and a few are wrong."""
        boxes, tiles = self._boxes(row["boxes"], row)
        is_apart = tiles != (tiles[0] if tile is None else tile)
        turns = random.random(len(boxes)) + ((boxes < 0.003) | (boxes > 0.997)).any(axis=1)
        turns += 0.7 * (is_apart if tile is None else ~is_apart * (random.random() < 0.6))
        chosen = np.argsort(turns)[: min(random.choice(_EXAMPLES), max(len(boxes) * 2 // 3, 1))]
        chosen = chosen[tiles[chosen] == tiles[chosen[0]]] if tile is None else chosen
        others, other_tiles = self._boxes(row["scene"], row)
        is_rival = ~np.isin(others @ (1, 10, 100, 1000), boxes @ (1, 10, 100, 1000))
        wanted = random.integers(1, _COUNTER_EXAMPLES + 1) * (random.random() < _OPPOSED and tile is not None)
        rivals = random.permutation(np.flatnonzero(is_rival))[:wanted]
        boxes, tiles = (
            np.concatenate([boxes[chosen], others[rivals]]),
            np.concatenate([tiles[chosen], other_tiles[rivals]]),
        )
        if len(chosen) > 3 and random.random() < _STRAY:
            boxes[0] += np.tile(random.uniform(-boxes[0, :2], np.maximum(1 - boxes[0, 2:], -boxes[0, :2])), 2)
        looseness = random.choice([0.03, 0.06, 0.12])
        sizes = np.tile(boxes[:, 2:] - boxes[:, :2], 2)
        shifts = random.normal(0, looseness, boxes.shape) + np.array([-1, -1, 1, 1]) * random.normal(0.02, looseness)
        boxes, signs = boxes + sizes * shifts.clip(-0.3, 0.3), np.zeros(_SLOTS, np.float32)
        signs[: len(boxes)] = [1] * len(chosen) + [-1] * len(rivals)
        return np.resize(boxes, (_SLOTS, 4)), np.resize(tiles, _SLOTS), signs


def labels(boxes: np.ndarray, side: float, grid: int) -> dict[str, np.ndarray]:
    """Returns a tile's `count`, and each cell's `heat`, its true `shapes`, and which of the `objects` it is on."""
    count = np.array(len(boxes), np.float32)
    boxes = np.concatenate([boxes, [(9, 9, 9.1, 9.1)]]).astype(np.float32)  # So that an empty tile needs no case
    centres, sizes = (boxes[:, :2] + boxes[:, 2:]) / 2, np.maximum(boxes[:, 2:] - boxes[:, :2], 0.005)
    middles = (np.arange(grid, dtype=np.float32) + 0.5) / grid
    across, down = np.moveaxis(
        np.square((middles - centres[..., None]) / np.maximum(sizes, 2.5 / grid)[..., None]), 1, 0
    )
    distances = (down[:, :, None] + across[:, None]).reshape(len(boxes), -1)
    nearest, own_cells = distances.argmin(axis=0), np.clip(centres[:-1] * grid, 0, grid - 1).astype(int) @ (1, grid)
    nearest[own_cells] = np.arange(len(own_cells))
    distance = distances[nearest, np.arange(grid**2)]
    heat = np.minimum(np.exp(-distance / (2 * 0.19**2)), 0.99)
    heat[own_cells] = 1
    offsets = centres[nearest] - np.stack(np.meshgrid(middles, middles), -1).reshape(-1, 2)
    shapes = np.concatenate([offsets / side, np.log(sizes[nearest] / side)], axis=1).astype(np.float32)
    objects = np.where(distance < 0.5**2, nearest, -1).astype(np.int32)
    return {"count": count, "heat": heat.astype(np.float32), "shapes": shapes, "objects": objects}


def turned(maps: np.ndarray, turn: int) -> np.ndarray:
    """The three bits of `turn` mirror, flip and transpose."""
    maps = maps[:: -1 if turn & 2 else 1, :: -1 if turn & 1 else 1]
    return maps.swapaxes(0, 1) if turn & 4 else maps


def turned_boxes(boxes: np.ndarray, turn: int) -> np.ndarray:
    corners = boxes.reshape(-1, 2, 2)
    corners = np.where([turn & 1, turn & 2], 1 - corners[:, ::-1], corners)
    return np.asarray(corners[..., :: -1 if turn & 4 else 1].reshape(-1, 4), np.float32)
