"""Counts one kind of thing in a photograph: in the whole of it, and then in smaller tiles wherever one calls for that.

The photograph is divided into cells, each of which is seen through a window with a margin around it. A cell owns the
objects whose centres it holds. The steps are graphs, so that Python and an export take the same ones.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from tfcount.counting.tiled.config import TilingRule
from tfcount.graphs import graph_of
from tfcount.layers import geometry
from tfcount.types import Detections, Tensor

AUTO = 0  # Any other `zoom` is the number of parts along each side.


class Limits(NamedTuple):
    size: Tensor  # int32 (2,): the photograph's width and height
    zoom: Tensor  # int32
    max_count: Tensor  # int32
    max_tiles: Tensor  # int32
    crowded: Tensor  # The config's `crowded_view`
    image_size: Tensor  # The pixels along a tile's side that the backbone sees
    rule_values: Tensor  # A `TilingRule`'s, in one vector, since each argument slows a graph's call

    @property
    def rule(self) -> Any:
        return TilingRule._make(tf.unstack(self.rule_values))


class Search(NamedTuple):
    """How far the count has come. Boxes are in 0-1 of the photograph."""

    cells: Tensor  # (K, 4), still to be seen
    window: Tensor  # int32 (4,): the first one's, in pixels
    boxes: Tensor  # (M, 4)
    scores: Tensor  # (M,)
    windows: Tensor  # (M, 4): where each box was seen
    doubts: Tensor  # (2,): the sums of squares of how far the tiles' ranges reach down and up
    confidence: Tensor  # That every tile is exactly right
    tiles: Tensor  # int32
    capped: Tensor  # bool


INTEGER, NUMBER, TRUTH = (tf.TensorSpec((), dtype) for dtype in (tf.int32, tf.float32, tf.bool))
BOXES, SCORES, DOUBTS = map(tf.TensorSpec, ((None, 4), (None,), (2,)))
DETECTIONS = {"boxes": BOXES, "scores": SCORES, "presence": SCORES, "confidence": NUMBER, "crowding": NUMBER}
DETECTIONS |= dict.fromkeys(("count", "low", "high"), INTEGER)
_RULE = tf.TensorSpec((len(TilingRule._fields),))
LIMITS = Limits(tf.TensorSpec((2,), tf.int32), INTEGER, INTEGER, INTEGER, NUMBER, NUMBER, _RULE)
SEARCH = Search(BOXES, tf.TensorSpec((4,), tf.int32), BOXES, SCORES, BOXES, DOUBTS, NUMBER, INTEGER, TRUTH)


def search(detect: Callable[[Search], Detections], limits: Limits) -> Search:
    """`detect` is any head's, for the tile at `window` and without a batch axis. The first is the whole photograph."""

    def step(state: Search) -> tuple[Search]:
        found = dict(detect(state))
        return (_advance(state, {name: found[name] for name in DETECTIONS}, limits),)

    (done,) = tf.while_loop(
        lambda state: tf.size(state.cells) > 0,
        step,
        (_start(limits),),
        (tf.nest.map_structure(lambda spec: spec.shape, SEARCH),),
        parallel_iterations=1,
    )
    return done


@graph_of(LIMITS)
def _start(limits: Limits) -> Search:
    whole, none = tf.constant([[0.0, 0, 1, 1]]), tf.zeros((0, 4))
    return Search(
        whole,
        _window(whole[0], limits),
        none,
        none[:, 0],
        none,
        tf.zeros(2),
        tf.ones(()),
        tf.constant(0),
        tf.constant(False),
    )


@graph_of(SEARCH, DETECTIONS, LIMITS)
def _advance(state: Search, seen: Detections, limits: Limits) -> Search:
    cell, rule = state.cells[0], limits.rule
    window = tf.cast(state.window, tf.float32) / tf.cast(tf.tile(limits.size, [2]), tf.float32)
    grid = _grid(state, seen, limits)
    has_room = (state.tiles + tf.shape(state.cells)[0] + tf.reduce_prod(grid) <= limits.max_tiles) | (
        limits.zoom != AUTO
    )
    wants_parts = tf.reduce_prod(grid) > 1
    is_cut = wants_parts & has_room

    boxes, scores = in_photograph(seen["boxes"][: seen["count"]], window), seen["scores"][: seen["count"]]
    centres, sizes = (boxes[:, :2] + boxes[:, 2:]) / 2, geometry.sizes(boxes)
    slack = rule.centre_slack * sizes  # Two tiles differ on a centre, and both might leave it to the other.
    is_owned = tf.reduce_all((centres >= cell[:2] - slack) & (centres <= cell[2:] + slack), axis=1)
    large = rule.large_side * geometry.sizes(cell) / tf.cast(grid, tf.float32)
    is_large = tf.reduce_any((sizes > large) & (grid > 1), axis=1)
    is_kept = is_owned & (~is_cut | (is_large & (scores > rule.large_score)))
    found = _merge(state, tf.boolean_mask(boxes, is_kept), tf.boolean_mask(scores, is_kept), window, rule.tiles_iou)

    share = tf.where(is_cut, 0.0, geometry.areas(cell) / geometry.areas(window))
    reach = tf.cast(tf.stack([seen["count"] - seen["low"], seen["high"] - seen["count"]]), tf.float32)
    is_over = tf.size(found.scores) > limits.max_count
    counted, available = (tf.cast(own, tf.float32) for own in (seen["count"], tf.size(seen["scores"])))
    is_full = ~is_cut & (seen["count"] > 0) & (counted >= rule.full_share * available)
    cells = tf.concat([state.cells[1:], _parts(cell, tf.where(is_cut, grid, 0))], axis=0)[: tf.where(is_over, 0, 2**30)]
    return found._replace(
        cells=cells,
        window=_window(tf.concat([cells, cell[None]], axis=0)[0], limits),
        doubts=state.doubts + share * tf.square(reach),
        confidence=state.confidence * tf.where(is_cut, 1.0, seen["confidence"]),
        tiles=state.tiles + 1,
        capped=state.capped | is_over | is_full | (wants_parts & ~has_room & (seen["crowding"] > limits.crowded)),
    )


@graph_of(BOXES, LIMITS)
def windows(cells: Tensor, limits: Limits) -> Tensor:
    """Returns the window through which each cell is seen."""
    return _window(cells, limits)


def even_parts(limits: Limits) -> tuple[Tensor, list[Tensor]]:
    """Returns the cells that a fixed `zoom` is counted in, in the order of the search, and their windows."""
    cells = _parts(tf.constant([0.0, 0, 1, 1]), tf.minimum(limits.zoom, limits.size))
    return cells, tf.unstack(windows(cells, limits))


def in_photograph(boxes: Tensor, window: Tensor) -> Tensor:
    """Takes boxes in 0-1 of a window to 0-1 of the photograph."""
    return tf.concat([window[..., :2]] * 2, -1) + boxes * tf.concat([geometry.sizes(window)] * 2, -1)


def _grid(state: Search, seen: Detections, limits: Limits) -> Tensor:
    """Returns how many parts, across and down, a tile calls for."""
    pixels = tf.cast(state.window[2:] - state.window[:2], tf.float32)
    cell_pixels = geometry.sizes(state.cells[0]) * tf.cast(limits.size, tf.float32)
    aspects = cell_pixels / tf.reverse(cell_pixels, [0])
    rule, crowding = limits.rule, seen["crowding"]
    small = tf.reduce_sum(tf.where(geometry.areas(seen["boxes"]) < rule.small_area, seen["presence"], 0.0))
    # Where the backbone has not seen every pixel, a smaller tile shows more, and is worth it for fewer objects.
    reduction = tf.sqrt(tf.reduce_prod(pixels)) / limits.image_size
    is_crowded = crowding > limits.crowded / tf.where(reduction > rule.reduced, rule.reduced_divisor, 1.0)
    has_some = (small > rule.small_objects) | (crowding > limits.crowded / rule.much_reduced_divisor)
    is_crowded |= (reduction > rule.much_reduced) & has_some
    quarters = tf.where(is_crowded & (tf.reduce_min(pixels) >= 2 * rule.smallest_tile), 2.0, tf.ones(2))
    is_long = (tf.reduce_max(aspects) > rule.long_aspect) & (tf.reduce_min(pixels) >= rule.smallest_tile)
    along = tf.clip_by_value(tf.round(aspects / rule.tile_aspect), 1, rule.most_along)
    chosen = tf.cast(tf.where(is_long, along, quarters), tf.int32)
    return tf.where(limits.zoom == AUTO, chosen, tf.where(state.tiles == 0, tf.minimum(limits.zoom, limits.size), 1))


def _parts(cell: Tensor, grid: Tensor) -> Tensor:
    """Returns the cell's parts in reading order."""
    index = tf.range(tf.reduce_prod(grid))
    across = tf.maximum(grid[0], 1)
    corners = tf.cast(tf.stack([index % across, index // across], axis=1), tf.float32)
    return in_photograph(tf.concat([corners, corners + 1], axis=1) / tf.cast(tf.tile(grid, [2]), tf.float32), cell)


def _window(cell: Tensor, limits: Limits) -> Tensor:
    margin, size = limits.rule.margin * geometry.sizes(cell), tf.cast(limits.size, tf.float32)
    start = tf.floor(tf.maximum(cell[..., :2] - margin, 0) * size)
    return tf.cast(tf.concat([start, tf.math.ceil(tf.minimum(cell[..., 2:] + margin, 1) * size)], -1), tf.int32)


def _merge(state: Search, boxes: Tensor, scores: Tensor, window: Tensor, same_iou: Tensor) -> Search:
    """Adds a tile's boxes. Of an object that an earlier tile showed too, the larger box is kept, as the less cut."""
    near = tf.cast(tf.where(geometry.overlaps(state.boxes, window[None])[0][:, 0] > 0)[:, 0], tf.int32)
    earlier, earlier_windows = tf.gather(state.boxes, near), tf.gather(state.windows, near)
    shared = _clipped(earlier_windows, window)[:, None]
    iou = geometry.overlaps(_clipped(earlier[:, None], shared), _clipped(boxes[None], shared))[0][:, 0]
    is_best = (iou == tf.reduce_max(iou, 0, True)) & (iou == tf.reduce_max(iou, 1, True))
    old, new = tf.unstack(tf.cast(tf.where(is_best & (iou > same_iou)), tf.int32), 2, axis=1)
    is_larger = geometry.areas(tf.gather(boxes, new)) > geometry.areas(tf.gather(earlier, old))
    losers = tf.where(is_larger, tf.gather(near, old), tf.size(state.scores) + new)
    total = tf.size(state.scores) + tf.size(scores)
    is_kept = tf.scatter_nd(losers[:, None], tf.ones_like(losers), [total]) == 0
    pairs = ((state.boxes, boxes), (state.scores, scores), (state.windows, tf.zeros_like(boxes) + window))
    boxes, scores, windows = (tf.boolean_mask(tf.concat(pair, axis=0), is_kept) for pair in pairs)
    return state._replace(boxes=boxes, scores=scores, windows=windows)


def _clipped(boxes: Tensor, window: Tensor) -> Tensor:
    return tf.concat([tf.maximum(boxes[..., :2], window[..., :2]), tf.minimum(boxes[..., 2:], window[..., 2:])], -1)
