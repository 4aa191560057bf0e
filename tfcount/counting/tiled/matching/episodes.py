"""A matcher's training examples. An episode is a tile, exemplars of a class, and that class's objects in the tile."""

import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfcount.counting.data.question_records import QuestionRecord
from tfcount.counting.tiled.matching.exemplars import Tiles
from tfcount.counting.tiled.matching.head import CELLS
from tfcount.records.mapped import Table
from tfcount.training import batching, hold_out
from tfcount.training.batching import in_memory
from tfcount.types import Tensor

TILES, CLASSES, BOXES = "tiles", "classes", "boxes"  # The cache's tables
_EXAMPLES, _COUNTER_EXAMPLES = (1, 1, 2, 3, 3, 3, 3, 4, 6, 6), 2
_SLOTS = max(_EXAMPLES) + _COUNTER_EXAMPLES
_SIDES = (0.028, 0.33)  # Of a tile. A class with smaller or larger objects would be counted at another scale.
# How often exemplars are of another scene, have a wrong one, or are opposed
_FOREIGN, _STRAY, _OPPOSED = 0.05, 0.2, 0.4
_MOST_ROWS = 2**20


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


class Episodes:
    """Draws episodes about some `classes`, which are rows of that table, in TensorFlow's own ops."""

    def __init__(self, tables: Mapping[str, np.ndarray], classes: np.ndarray) -> None:
        self.tables, self.classes = tables, classes
        self._tiles, self._all_boxes = Table(tables[TILES]), in_memory(tables[BOXES]["box"])
        self._spans = {name: in_memory(classes[name], np.int32) for name in ("tiles", "boxes", "scene")}
        self._names = in_memory(classes["name"])
        self._thresholds = in_memory(np.cumsum(classes["weight"])[:-1] / classes["weight"].sum())

    def dataset(self, seed: int, steps: range, rows: range) -> tf.data.Dataset:
        """An episode depends only on the seed, its step and its row."""

        def make_batch(step: Tensor) -> dict[str, Tensor]:
            keys = tf.stack([seed * _MOST_ROWS + tf.constant(list(rows), tf.int64), tf.fill([len(rows)], step)], axis=1)
            return tf.map_fn(episode, keys, fn_output_signature=specs)

        episode = tf.function(self._episode, [tf.TensorSpec((2,), tf.int64)], autograph=False)
        specs = tf.nest.map_structure(tf.TensorSpec.from_tensor, episode.get_concrete_function().structured_outputs)
        return batching.dataset(steps, make_batch)

    def _episode(self, key: Tensor) -> dict[str, Tensor]:
        """Each exemplar is in the `tile` itself, or else in one `other`."""
        random = _Draws(key)
        own, source = tf.unstack(tf.searchsorted(self._thresholds, random.uniform(2, dtype=tf.float64)))
        is_foreign = (random.uniform() < _FOREIGN) & (self._names[own] != self._names[source])
        first, end = tf.unstack(self._spans["tiles"][own])
        at, turn = first + random.below(end - first), random.below(8)
        boxes, tiles, signs = self._exemplars(tf.where(is_foreign, source, own), at, is_foreign, random)
        other = tiles[tf.argmax(tiles != at)]
        episode = {"signs": signs, "is_other": tiles != at, "exemplars": turned_boxes(boxes, turn)}
        for name, maps in self._tiles.read(tf.stack([at, other])).items():
            episode |= {name: turned(maps[0], turn), f"other_{name}": turned(maps[1], turn)}
        side = tf.exp(tf.reduce_mean(tf.math.log(tf.boolean_mask(boxes[:, 2:] - boxes[:, :2], signs > 0))))
        objects, in_tiles = self._boxes("boxes", own)
        objects = turned_boxes(tf.boolean_mask(objects, (in_tiles == at) & ~is_foreign), turn)
        return episode | labels(objects, side, CELLS * episode["features"].shape[0])

    def _boxes(self, span: str, row: Tensor) -> tuple[Tensor, Tensor]:
        """Returns boxes in 0-1 of their tiles, and those tiles."""
        boxes = self._all_boxes[self._spans[span][row, 0] : self._spans[span][row, 1]]
        tiles = (boxes[:, 0] + boxes[:, 2]) // 2
        return boxes - tiles[:, None] * (1, 0, 1, 0), self._spans["tiles"][row, 0] + tf.cast(tiles, tf.int32)

    def _exemplars(self, row: Tensor, tile: Tensor, is_foreign: Tensor, random: "_Draws") -> tuple[Tensor, ...]:
        """People draw around whole objects, though loosely. A detector's boxes are looser, and a few are wrong."""
        boxes, tiles = self._boxes("boxes", row)
        is_cut = tf.reduce_any((boxes < 0.003) | (boxes > 0.997), axis=1)
        is_avoided = tf.where(is_foreign, tiles != tiles[0], (tiles == tile) & (random.uniform() < 0.6))
        turns = random.uniform(tf.size(tiles)) + tf.cast(is_cut, tf.float32) + 0.7 * tf.cast(is_avoided, tf.float32)
        chosen = tf.argsort(turns)[: tf.minimum(random.choice(_EXAMPLES), tf.maximum(tf.size(tiles) * 2 // 3, 1))]
        chosen = tf.boolean_mask(chosen, ~is_foreign | (tf.gather(tiles, chosen) == tiles[chosen[0]]))

        others, other_tiles = self._boxes("scene", row)
        is_rival = ~tf.reduce_any(tf.reduce_all(others[:, None] == boxes, axis=-1), axis=1)
        rivals = tf.where(is_rival)[:, 0]
        wanted = tf.where((random.uniform() < _OPPOSED) & ~is_foreign, 1 + random.below(_COUNTER_EXAMPLES), 0)
        rivals = tf.gather(rivals, tf.argsort(random.uniform(tf.size(rivals)))[:wanted])
        boxes = tf.concat([tf.gather(boxes, chosen), tf.gather(others, rivals)], axis=0)
        tiles = tf.concat([tf.gather(tiles, chosen), tf.gather(other_tiles, rivals)], axis=0)

        least, slots = -boxes[0, :2], tf.range(_SLOTS)
        stray = tf.tile(least + random.uniform(2) * tf.maximum(1 - boxes[0, 2:] - least, 0), [2])
        is_stray = (tf.size(chosen) > 3) & (random.uniform() < _STRAY) & (slots == 0)
        filled, looseness = slots % tf.size(tiles), random.choice([0.03, 0.06, 0.12])
        boxes = tf.gather(boxes, filled) + tf.where(is_stray[:, None], stray, 0.0)
        shifts = looseness * random.normal(_SLOTS, 4) + (0.02 + looseness * random.normal()) * (-1, -1, 1, 1)
        boxes += tf.tile(boxes[:, 2:] - boxes[:, :2], [1, 2]) * tf.clip_by_value(shifts, -0.3, 0.3)
        signs = tf.where(slots < tf.size(chosen), 1.0, tf.where(slots < tf.size(tiles), -1.0, 0.0))
        return tf.ensure_shape(boxes, (_SLOTS, 4)), tf.gather(tiles, filled), signs


class _Draws:
    """Gives each place that asks its own stateless random numbers."""

    def __init__(self, key: Tensor) -> None:
        self._keys = iter(tf.unstack(tf.random.split(key, 20)))

    def uniform(self, *shape: Any, dtype: tf.DType = tf.float32) -> Tensor:
        return tf.random.stateless_uniform(shape, next(self._keys), dtype=dtype)

    def normal(self, *shape: int) -> Tensor:
        return tf.random.stateless_normal(shape, next(self._keys))

    def below(self, limit: Any) -> Tensor:
        return tf.random.stateless_uniform((), next(self._keys), 0, limit, tf.int32)

    def choice(self, values: Sequence[float]) -> Tensor:
        return tf.constant(values)[self.below(len(values))]


def labels(boxes: Tensor, side: Tensor, grid: int) -> dict[str, Tensor]:
    """Returns a tile's `count`, and each cell's `heat`, its true `shapes`, and which of the `objects` it is on."""
    count = tf.shape(boxes)[0]
    boxes = tf.concat([boxes, [(9, 9, 9.1, 9.1)]], axis=0)  # So that an empty tile needs no case
    centres, sizes = (boxes[:, :2] + boxes[:, 2:]) / 2, tf.maximum(boxes[:, 2:] - boxes[:, :2], 0.005)
    middles = (np.arange(grid, dtype=np.float32) + 0.5) / grid
    apart = tf.square((middles - centres[..., None]) / tf.maximum(sizes, 2.5 / grid)[..., None])
    distances = tf.reshape(apart[:, 1, :, None] + apart[:, 0, None], (-1, grid**2))
    cells = tf.cast(tf.clip_by_value(centres[:-1] * grid, 0, grid - 1), tf.int32)
    centred = tf.math.unsorted_segment_max(tf.range(count), cells[:, 0] + grid * cells[:, 1], grid**2)
    nearest = tf.where(centred >= 0, centred, tf.argmin(distances, axis=0, output_type=tf.int32))
    distance = tf.gather_nd(distances, tf.stack([nearest, tf.range(grid**2)], axis=1))
    offsets = tf.gather(centres, nearest) - np.stack(np.meshgrid(middles, middles), -1).reshape(-1, 2)
    return {
        "count": tf.cast(count, tf.float32),
        "heat": tf.where(centred >= 0, 1.0, tf.minimum(tf.exp(-distance / (2 * 0.19**2)), 0.99)),
        "shapes": tf.concat([offsets / side, tf.math.log(tf.gather(sizes, nearest) / side)], axis=1),
        "objects": tf.where(distance < 0.5**2, nearest, -1),
    }


def turned(maps: Tensor, turn: Tensor) -> Tensor:
    """Takes square `maps`. The three bits of `turn` mirror, flip and transpose."""
    side = maps.shape[0]
    x, y = tf.meshgrid(*[tf.range(side)] * 2)
    x, y = tf.where(turn >= 4, y, x), tf.where(turn >= 4, x, y)
    cells = tf.where(turn // 2 % 2 == 1, side - 1 - y, y) * side + tf.where(turn % 2 == 1, side - 1 - x, x)
    return tf.reshape(tf.gather(tf.reshape(maps, (side**2, -1)), cells), maps.shape)


def turned_boxes(boxes: Tensor, turn: Tensor) -> Tensor:
    corners = tf.reshape(tf.cast(boxes, tf.float32), (-1, 2, 2))
    corners = tf.where(tf.stack([turn % 2, turn // 2 % 2]) == 1, 1 - corners[:, ::-1], corners)
    return tf.reshape(tf.where(turn >= 4, corners[..., ::-1], corners), tf.shape(boxes))
