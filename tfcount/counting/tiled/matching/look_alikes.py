"""Carries one correction over to the objects that look alike, from a photograph's kept tiles. Boxes are in pixels.

An addition only adds and a removal only removes, so what a person has already looked over is not shuffled.
"""

import functools
from typing import Any, NamedTuple, cast

import numpy as np
import tensorflow as tf

from tfcount.counting import zones
from tfcount.counting.tile_source import TileSource
from tfcount.counting.tiled.matching import exemplars, search
from tfcount.counting.tiled.matching import grid as grids
from tfcount.counting.tiled.matching.matcher import Matcher
from tfcount.counting.tiled.matching.passes import SAME, typical_side
from tfcount.counting.tiled.tile_stages import TileStages
from tfcount.counting.tiled.views import Marks
from tfcount.layers import geometry

_MOST_TILES = 36  # Only those most like the corrected object are matched again, which bounds the time.
_RECENT, _SURE = 3, 2  # How many of a person's boxes of each sign, and of the model's, are exemplars
_ADDED_MARGIN, _REMOVED_MARGIN = 1.0, -1.0
_OVERLAP = 0.35  # A box that shares more with another, of the smaller one's area, may be of the same object.
_UNLIKE = 0.25  # A cosine, as are the next
_ALIKE, _NEARER = 0.5, 0.15  # A box goes with a removed one above this cosine, if it is so much less like the rest.


class Judged(NamedTuple):
    """Each is `(N, 4)`. A person's boxes are oldest first, and the model's surest first."""

    examples: np.ndarray  # What a person has drawn or added
    removed: np.ndarray  # What they have removed
    found: np.ndarray  # The model's boxes of this kind that still count
    others: np.ndarray  # Any further boxes, whose places are taken


class LookAlikes:
    """Encodes the tiles of a `zone`, for objects of the size of these `boxes`."""

    def __init__(self, stages: TileStages, source: TileSource, boxes: np.ndarray, zone: np.ndarray) -> None:
        photograph, self._zone = stages.photograph(source), tf.constant(zone, tf.float32)
        marks = Marks(tf.zeros((0, 4)), tf.zeros(0), self._zone, photograph, True, photograph.size, tf.zeros(2))
        passes = cast(Matcher, stages.model.matcher).passes(photograph, marks)
        sheet = passes.sheet(typical_side(tf.constant(boxes, tf.float32)))
        self._grid, self._tiles = sheet.grid, [sheet.tile(at) for at in range(len(sheet.grid.windows))]
        self._pick, self._described = passes.pick, dict[tuple[float, ...], Any]()
        self._match(boxes[:1], boxes[:0], np.zeros(1, int))  # So that the first correction waits for no tracing
        self._looks(boxes)

    def of_added(self, judged: Judged) -> tuple[np.ndarray, np.ndarray]:
        """Returns further objects like the last of the `examples`, and their scores."""
        centre = self._describe(judged.examples[-1:])[0]["parts"][exemplars.CENTRE]
        tiles = np.argsort([-np.max(own @ centre) for own in self._patches])[:_MOST_TILES]
        sure = judged.found[:: max(len(judged.found) // (_SURE + 1), 1)][:_SURE]
        wanted = np.vstack([judged.examples[-_RECENT:], sure])
        # Others of its kind make the matches more precise. Things that are nothing like it would outvote it.
        wanted = wanted[self._looks(wanted) @ self._looks(judged.examples[-1:])[0] > _UNLIKE]
        matches = self._match(wanted, _opposed(judged), tiles)
        is_new = ~np.any(_are_one(matches.boxes, np.vstack(judged)), axis=1) & zones.holds(self._zone, matches.boxes)
        new = search.only(matches, is_new & matches.is_picked & (matches.margins > _ADDED_MARGIN))
        return new.boxes.numpy(), tf.sigmoid(new.margins).numpy()

    def of_removed(self, judged: Judged) -> np.ndarray:
        """Returns those of the `found` that go with the last of the `removed`."""
        opposed, found = _opposed(judged), judged.found
        if not (len(found) and np.array_equal(opposed[-1:], judged.removed[-1:])):
            return found[:0]
        looks, to_removed = self._looks(found), self._looks(found) @ self._looks(opposed[-1:])[0]
        # The surest boxes may be of the wrong kind too, so the exemplars are the ones that are least like it.
        surer = np.argsort(to_removed[: len(found) // 2 + 1])
        wanted = np.vstack([judged.examples[-_RECENT:], found[surer[:: max(len(surer) // 4, 1)][:_SURE]]])
        to_wanted = np.max(looks @ self._looks(wanted).T, axis=1)
        to_staying = np.max(looks @ looks[to_wanted > to_removed].T, axis=1, initial=-1)
        lead = np.where(to_removed > _ALIKE, to_removed - np.maximum(to_wanted, to_staying), 0)
        suspects = found[np.argsort(-lead)[: np.sum(lead > _NEARER)]]
        if not len(suspects):
            return suspects
        owners = self._owners(suspects)
        tiles = np.array(list(dict.fromkeys(owners))[:_MOST_TILES])
        matches = self._match(wanted, opposed, tiles)
        likely = tf.boolean_mask(matches.boxes, matches.margins > _REMOVED_MARGIN)
        is_backed = np.any(search.gaps(tf.constant(suspects, tf.float32), likely) < SAME, axis=1)
        return suspects[np.isin(owners, tiles) & ~is_backed]

    def _match(self, wanted: np.ndarray, opposed: np.ndarray, tiles: np.ndarray) -> search.Matches:
        each = self._describe(np.vstack([wanted, opposed]))
        pooled: Any = {name: np.stack([own[name] for own in each])[None] for name in each[0]}
        pooled["signs"] = np.array([[1] * len(wanted) + [-1] * len(opposed)], np.float32)
        grid = grids.TileGrid(tf.gather(self._grid.windows, tiles), tf.gather(self._grid.cells, tiles), self._grid.span)
        return search.match(grid, lambda at: self._tiles[tiles[at]], pooled, self._pick)

    def _owners(self, boxes: np.ndarray) -> np.ndarray:
        return grids.owners(self._grid, tf.constant(boxes, tf.float32)).numpy()

    def _describe(self, boxes: np.ndarray) -> list[Any]:
        """Pools each box once, and a tile's all together."""
        new = np.reshape([box for box in boxes if tuple(box) not in self._described], (-1, 4))
        for at in set(owners := self._owners(new)):
            own, corner = new[owners == at], np.tile(self._grid.windows[at, :2], 2)
            in_tile = tf.constant((own - corner)[None] / int(self._grid.span), tf.float32)
            pooled = tf.nest.map_structure(np.asarray, exemplars.pool(self._tiles[at], in_tile, in_tile[..., 0]))
            for row, box in enumerate(own):
                self._described[tuple(box)] = {name: values[0, row] for name, values in pooled.items()}
        return [self._described[tuple(box)] for box in boxes]

    def _looks(self, boxes: np.ndarray) -> np.ndarray:
        return _unit(np.stack([own["parts"][: exemplars.SURROUNDINGS].mean(axis=0) for own in self._describe(boxes)]))

    @functools.cached_property
    def _patches(self) -> list[np.ndarray]:
        return [_unit(np.asarray(own["features"])) for own in self._tiles]


def _opposed(judged: Judged) -> np.ndarray:
    """A second box on an object that counts says nothing against its looks."""
    is_double = np.any(_are_one(judged.removed, np.vstack([judged.examples, judged.found])), axis=1)
    return judged.removed[~is_double][-_RECENT:]


def _are_one(first: Any, second: np.ndarray) -> np.ndarray:
    first, second = (tf.cast(own, tf.float32) for own in (first, second))
    _, inside, around = geometry.overlaps(first, second)
    return np.asarray((search.gaps(first, second) < SAME) | (tf.maximum(inside, around) > _OVERLAP))


def _unit(vectors: np.ndarray) -> np.ndarray:
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9))
