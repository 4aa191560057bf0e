"""Finds the objects like some exemplars in a whole photograph, tile by tile. All lengths are in its pixels."""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from tfcount.counting.tiled.matching import exemplars as pooled
from tfcount.counting.tiled.matching import grid as grids
from tfcount.counting.tiled.matching.exemplars import Exemplars, Tiles
from tfcount.counting.tiled.matching.grid import TileGrid
from tfcount.counting.tiled.views import Viewer
from tfcount.graphs import graph_of
from tfcount.layers import geometry
from tfcount.types import Tensor

TILES_AT_ONCE = 8  # In the head. A batch is of one photograph, and is the same on any machine.
_LEAST_MARGIN = -4.0  # A less likely region does not widen the range.
_SLACK = 0.3  # How far, in its own size, an object's centre may lie outside its cell, or from its double's


class Matches(NamedTuple):
    """The regions that were picked, and those that came near it."""

    boxes: Tensor  # (M, 4)
    margins: Tensor  # (M,): the log-odds of being an object
    is_picked: Tensor  # bool (M,)
    is_full: Tensor  # bool: a tile may have run out of regions.


MATCHES = Matches(*map(tf.TensorSpec, ((None, 4), (None,), (None,), ()), (tf.float32, tf.float32, tf.bool, tf.bool)))
# The shapes of a loop that carries an index and `Matches`
LOOP_SHAPES = (tf.TensorShape(()), tf.nest.map_structure(lambda spec: spec.shape, MATCHES))
_OF_TILES = Matches._make(tf.TensorSpec((None, *spec.shape), spec.dtype) for spec in MATCHES)
_GRID = TileGrid(tf.TensorSpec((None, 4), tf.int32), tf.TensorSpec((None, 4)), tf.TensorSpec((), tf.int32))
Picker = Callable[[Tiles, Exemplars], Matches]  # For a batch of tiles, with padding, in 0-1 of each


def look(grid: TileGrid, photograph: Viewer, like: Tiles) -> Any:
    """Returns all the grid's tiles, as a `TensorArray` for each key. `like` has a tile's `TensorSpec`s."""
    number = tf.shape(grid.windows)[0]
    empty = {
        name: tf.TensorArray(tf.float32, number, element_shape=spec.shape, clear_after_read=False)
        for name, spec in dict[str, Any](like).items()
    }

    def add(at: Tensor, arrays: Any) -> tuple[Tensor, Any]:
        photograph.expect(at, lambda: grid.windows[at:])
        tile = dict(photograph.tile(grid.windows[at], grid.span))
        return at + 1, {name: array.write(at, tile[name]) for name, array in arrays.items()}

    return tf.while_loop(lambda at, _: at < number, add, (0, empty), parallel_iterations=1)[1]


def describe(boxes: Tensor, signs: Tensor, grid: TileGrid, tile: Callable[[Tensor], Tiles], width: int) -> Exemplars:
    """Pools each of `boxes (E, 4)` in the tile that owns it. `tile` gives the grid's by their numbers."""
    owners = grids.owners(grid, boxes)
    corners = tf.cast(tf.tile(tf.gather(grid.windows, owners)[:, :2], (1, 2)), tf.float32)
    in_tiles = (boxes - corners) / tf.cast(grid.span, tf.float32)

    def add(at: Tensor, done: Exemplars) -> tuple[Tensor, Exemplars]:
        return at + 1, joined(done, pooled.pool(tile(owners[at]), in_tiles[at][None, None], signs[at][None, None]))

    shapes = {name: spec.shape for name, spec in pooled.specs(width).items()}
    empty = {name: tf.zeros((1, 0, *shape[2:])) for name, shape in shapes.items()}
    start, shapes_kept = (tf.constant(0), empty), (tf.TensorShape(()), shapes)
    return tf.while_loop(lambda at, _: at < tf.size(signs), add, start, shapes_kept, parallel_iterations=1)[1]


def joined(first: Exemplars, second: Exemplars) -> Exemplars:
    return tf.nest.map_structure(lambda *both: tf.concat(both, axis=1), first, second)


def nothing() -> Matches:
    return Matches(tf.zeros((0, 4)), tf.zeros(0), tf.zeros(0, tf.bool), tf.constant(False))


def match(grid: TileGrid, tile: Callable[[Tensor], Tiles], exemplars: Exemplars, pick: Picker) -> Matches:
    """`tile` gives the grid's by their numbers."""

    number = tf.shape(grid.windows)[0]

    def add(start: Tensor, found: Matches) -> tuple[Tensor, Matches]:
        end = tf.minimum(start + TILES_AT_ONCE, number)
        return end, _merge_each(found, pick(_stacked(tile, start, end), exemplars), grid, start)

    start = (tf.constant(0), nothing())
    return tf.while_loop(lambda at, _: at < number, add, start, LOOP_SHAPES, parallel_iterations=1)[1]


def _stacked(tile: Callable[[Tensor], Tiles], start: Tensor, end: Tensor) -> Tiles:
    def add(at: Tensor, done: Tiles) -> tuple[Tensor, Tiles]:
        return at + 1, tf.nest.map_structure(lambda *both: tf.concat(both, axis=0), done, tile(at))

    shapes = tf.nest.map_structure(lambda own: tf.TensorShape((None, *own.shape[1:])), first := tile(start))
    return tf.while_loop(lambda at, _: at < end, add, (start + 1, first), (tf.TensorShape(()), shapes))[1]


def only(found: Matches, is_kept: Tensor) -> Matches:
    return Matches._make([*(tf.boolean_mask(own, is_kept) for own in found[:3]), found.is_full])


def both(first: Matches, second: Matches) -> Matches:
    pairs = zip(first[:3], second[:3], strict=True)
    return Matches._make([*(tf.concat(pair, axis=0) for pair in pairs), first.is_full | second.is_full])


def gaps(first: Tensor, second: Tensor) -> Tensor:
    """Returns the distances `(N, M)` between boxes' centres, in their mean sizes."""
    offsets = (first[:, None, :2] + first[:, None, 2:]) - (second[:, :2] + second[:, 2:])
    return tf.norm(offsets / (geometry.sizes(first)[:, None] + geometry.sizes(second) + 1e-6), axis=-1)


@graph_of(MATCHES, _OF_TILES, _GRID, _GRID.span)
def _merge_each(found: Matches, seen: Matches, grid: TileGrid, start: Tensor) -> Matches:
    """`seen` is of the grid's tiles from `start` on."""

    def add(row: Tensor, found: Matches) -> tuple[Tensor, Matches]:
        own, at = Matches._make(values[row] for values in seen), start + row
        return row + 1, _merge(found, own, grid.windows[at], grid.cells[at], grid.span)

    return tf.while_loop(lambda row, _: row < tf.size(seen.is_full), add, (tf.constant(0), found), LOOP_SHAPES)[1]


def _merge(found: Matches, seen: Matches, window: Tensor, cell: Tensor, span: Tensor) -> Matches:
    """Adds a tile's regions. Of an object that an earlier tile showed too, the likelier region is kept."""
    low, high = tf.split(tf.cast(window, tf.float32), 2)
    boxes = tf.tile(low, [2]) + seen.boxes * tf.cast(span, tf.float32)
    centres, slack = (boxes[:, :2] + boxes[:, 2:]) / 2, _SLACK * geometry.sizes(boxes)
    is_owned = (centres > tf.maximum(cell[:2] - slack, low)) & (centres < tf.minimum(cell[2:] + slack, high))
    seen = seen._replace(boxes=tf.clip_by_value(boxes, tf.tile(low, [2]), tf.tile(high, [2])))
    seen = only(seen, tf.reduce_all(is_owned, axis=1) & (seen.margins > _LEAST_MARGIN))
    near = tf.where(tf.reduce_all((found.boxes[:, 2:] > low) & (found.boxes[:, :2] < high), axis=1))[:, 0]
    is_double = gaps(tf.gather(found.boxes, near), seen.boxes) < _SLACK
    is_better = tf.gather(found.margins, near)[:, None] >= seen.margins
    beaten = tf.reduce_any(is_double & ~is_better, axis=1)
    is_kept = tf.tensor_scatter_nd_update(tf.ones_like(found.is_picked), near[:, None], ~beaten)
    return both(only(found, is_kept), only(seen, ~tf.reduce_any(is_double & is_better, axis=0)))
