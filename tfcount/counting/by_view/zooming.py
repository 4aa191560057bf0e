"""Counts one kind of thing in a photograph: in the whole of it, and then in parts of each view that calls for it.

The photograph is divided into cells, each of which is seen through a window with a margin around it. A cell owns the
objects whose centres it holds. The steps are graphs, so that Python and an export take the same ones.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import tensorflow as tf

from tfcount.graphs import graph_of
from tfcount.layers import geometry
from tfcount.types import Tensor

AUTO = 0  # Any other `zoom` is the number of parts along each side.
_MARGIN = 0.1  # Of a cell's side
_LONG, _USUAL = 2.2, 1.35  # Ratios of a view's sides
_MOST_ALONG = 16
_SMALLEST_WINDOW = 44  # In pixels
_SMALL = 0.1  # An object's side, as a share of the view's. That is about two patches.
_SAME_OBJECT = 0.4  # The IoU of two views' boxes, in the part that both show


class Seen(NamedTuple):
    """What the head made of one view. Its picks are in order, with boxes in 0-1 of the view."""

    boxes: Tensor  # (N, 4)
    scores: Tensor  # (N,)
    presence: Tensor  # (N,)
    count: Tensor  # int32
    confidence: Tensor
    low: Tensor  # int32
    high: Tensor  # int32
    crowding: Tensor  # About how many objects of the noun's kind the view holds


class Limits(NamedTuple):
    size: Tensor  # int32 (2,): the photograph's width and height
    zoom: Tensor  # int32
    max_count: Tensor  # int32
    max_views: Tensor  # int32
    crowded: Tensor  # The config's `crowded_view`
    view_size: Tensor  # The pixels along a view's side that the backbone sees


class Search(NamedTuple):
    """How far the count has come. Boxes are in 0-1 of the photograph."""

    cells: Tensor  # (K, 4), still to be seen
    window: Tensor  # int32 (4,): the first one's, in pixels
    boxes: Tensor  # (M, 4)
    scores: Tensor  # (M,)
    windows: Tensor  # (M, 4): where each box was seen
    doubts: Tensor  # (2,): the sums of squares of how far the views' ranges reach down and up
    confidence: Tensor  # That every view is exactly right
    views: Tensor  # int32
    capped: Tensor  # bool


INTEGER, NUMBER, TRUTH = (tf.TensorSpec((), dtype) for dtype in (tf.int32, tf.float32, tf.bool))
BOXES, SCORES, DOUBTS = map(tf.TensorSpec, ((None, 4), (None,), (2,)))
SEEN = Seen(BOXES, SCORES, SCORES, INTEGER, NUMBER, INTEGER, INTEGER, NUMBER)
LIMITS = Limits(tf.TensorSpec((2,), tf.int32), INTEGER, INTEGER, INTEGER, NUMBER, NUMBER)
SEARCH = Search(BOXES, tf.TensorSpec((4,), tf.int32), BOXES, SCORES, BOXES, DOUBTS, NUMBER, INTEGER, TRUTH)


def search(see: Callable[[Search], Seen], limits: Limits) -> Search:
    """`see` looks through `window`. The first is the whole photograph."""
    (done,) = tf.while_loop(
        lambda state: tf.size(state.cells) > 0,
        lambda state: (_advance(state, see(state), limits),),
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


@graph_of(SEARCH, SEEN, LIMITS)
def _advance(state: Search, seen: Seen, limits: Limits) -> Search:
    cell, window = state.cells[0], tf.cast(state.window, tf.float32) / tf.cast(tf.tile(limits.size, [2]), tf.float32)
    grid = _grid(state, seen, limits)
    has_room = (state.views + tf.shape(state.cells)[0] + tf.reduce_prod(grid) <= limits.max_views) | (
        limits.zoom != AUTO
    )
    wants_parts = tf.reduce_prod(grid) > 1
    is_cut = wants_parts & has_room

    boxes, scores = in_photograph(seen.boxes[: seen.count], window), seen.scores[: seen.count]
    centres, sizes = (boxes[:, :2] + boxes[:, 2:]) / 2, geometry.sizes(boxes)
    slack = 0.15 * sizes  # Two views put a centre in slightly different places, and both might leave it to the other.
    is_owned = tf.reduce_all((centres >= cell[:2] - slack) & (centres <= cell[2:] + slack), axis=1)
    # The parts would each show a piece of a large object, so that is counted here.
    is_large = tf.reduce_any((sizes > 0.6 * geometry.sizes(cell) / tf.cast(grid, tf.float32)) & (grid > 1), axis=1)
    is_kept = is_owned & (~is_cut | (is_large & (scores > 0.5)))
    found = _merge(state, tf.boolean_mask(boxes, is_kept), tf.boolean_mask(scores, is_kept), window)

    share = tf.where(is_cut, 0.0, geometry.areas(cell) / geometry.areas(window))
    reach = tf.cast(tf.stack([seen.count - seen.low, seen.high - seen.count]), tf.float32)
    is_over = tf.size(found.scores) > limits.max_count
    is_full = ~is_cut & (seen.count > 0) & (4 * seen.count >= 3 * tf.size(seen.scores))
    cells = tf.concat([state.cells[1:], _parts(cell, tf.where(is_cut, grid, 0))], axis=0)[: tf.where(is_over, 0, 2**30)]
    return found._replace(
        cells=cells,
        window=_window(tf.concat([cells, cell[None]], axis=0)[0], limits),
        doubts=state.doubts + share * tf.square(reach),
        confidence=state.confidence * tf.where(is_cut, 1.0, seen.confidence),
        views=state.views + 1,
        capped=state.capped | is_over | is_full | (wants_parts & ~has_room & (seen.crowding > limits.crowded)),
    )


def later_windows(state: Search, limits: Limits) -> Iterator[tuple[int, ...]]:
    """Yields, outside a graph, the windows that are known to follow `state.window`."""
    for cell in state.cells[1:]:
        yield tuple(_window(cell, limits).numpy().tolist())


def even_parts(limits: Limits) -> tuple[Tensor, list[Tensor]]:
    """Returns the cells that a fixed `zoom` is counted in, in the order of the search, and their windows."""
    cells = _parts(tf.constant([0.0, 0, 1, 1]), tf.minimum(limits.zoom, limits.size))
    return cells, [_window(cell, limits) for cell in cells]


def in_photograph(boxes: Tensor, window: Tensor) -> Tensor:
    """Takes boxes in 0-1 of a window to 0-1 of the photograph."""
    return tf.tile(window[:2], [2]) + boxes * tf.tile(geometry.sizes(window), [2])


def _grid(state: Search, seen: Seen, limits: Limits) -> Tensor:
    """Returns how many parts, across and down, a view calls for."""
    pixels = tf.cast(state.window[2:] - state.window[:2], tf.float32)
    cell_pixels = geometry.sizes(state.cells[0]) * tf.cast(limits.size, tf.float32)
    aspects = cell_pixels / tf.reverse(cell_pixels, [0])
    small = tf.reduce_sum(tf.where(geometry.areas(seen.boxes) < _SMALL**2, seen.presence, 0.0))
    # Where the backbone has not seen every pixel, a closer look shows more, and is worth it for fewer objects.
    unseen = tf.sqrt(tf.reduce_prod(pixels)) / limits.view_size
    is_crowded = (seen.crowding > limits.crowded) | ((unseen > 1.3) & (seen.crowding > limits.crowded / 2))
    is_crowded |= (unseen > 2) & ((small > 1.2) | (seen.crowding > limits.crowded / 5))
    quarters = tf.where(is_crowded & (tf.reduce_min(pixels) >= 2 * _SMALLEST_WINDOW), 2.0, tf.ones(2))
    is_long = (tf.reduce_max(aspects) > _LONG) & (tf.reduce_min(pixels) >= _SMALLEST_WINDOW)
    along = tf.clip_by_value(tf.round(aspects / _USUAL), 1, _MOST_ALONG)
    chosen = tf.cast(tf.where(is_long, along, quarters), tf.int32)
    return tf.where(limits.zoom == AUTO, chosen, tf.where(state.views == 0, tf.minimum(limits.zoom, limits.size), 1))


def _parts(cell: Tensor, grid: Tensor) -> Tensor:
    """Returns the cell's parts in reading order."""
    index = tf.range(tf.reduce_prod(grid))
    across = tf.maximum(grid[0], 1)
    corners = tf.cast(tf.stack([index % across, index // across], axis=1), tf.float32)
    return in_photograph(tf.concat([corners, corners + 1], axis=1) / tf.cast(tf.tile(grid, [2]), tf.float32), cell)


def _window(cell: Tensor, limits: Limits) -> Tensor:
    margin, size = _MARGIN * geometry.sizes(cell), tf.cast(limits.size, tf.float32)
    start = tf.floor(tf.maximum(cell[:2] - margin, 0) * size)
    return tf.cast(tf.concat([start, tf.math.ceil(tf.minimum(cell[2:] + margin, 1) * size)], axis=0), tf.int32)


def _merge(state: Search, boxes: Tensor, scores: Tensor, window: Tensor) -> Search:
    """Adds a view's boxes. Of an object that an earlier view showed too, the larger box is kept, as the less cut."""
    near = tf.cast(tf.where(geometry.overlaps(state.boxes, window[None])[0][:, 0] > 0)[:, 0], tf.int32)
    earlier, earlier_windows = tf.gather(state.boxes, near), tf.gather(state.windows, near)
    shared = _clipped(earlier_windows, window)[:, None]
    iou = geometry.overlaps(_clipped(earlier[:, None], shared), _clipped(boxes[None], shared))[0][:, 0]
    is_best = (iou == tf.reduce_max(iou, 0, True)) & (iou == tf.reduce_max(iou, 1, True))
    old, new = tf.unstack(tf.cast(tf.where(is_best & (iou > _SAME_OBJECT)), tf.int32), 2, axis=1)
    is_larger = geometry.areas(tf.gather(boxes, new)) > geometry.areas(tf.gather(earlier, old))
    losers = tf.where(is_larger, tf.gather(near, old), tf.size(state.scores) + new)
    total = tf.size(state.scores) + tf.size(scores)
    is_kept = tf.scatter_nd(losers[:, None], tf.ones_like(losers), [total]) == 0
    pairs = ((state.boxes, boxes), (state.scores, scores), (state.windows, tf.zeros_like(boxes) + window))
    boxes, scores, windows = (tf.boolean_mask(tf.concat(pair, axis=0), is_kept) for pair in pairs)
    return state._replace(boxes=boxes, scores=scores, windows=windows)


def _clipped(boxes: Tensor, window: Tensor) -> Tensor:
    return tf.concat([tf.maximum(boxes[..., :2], window[..., :2]), tf.minimum(boxes[..., 2:], window[..., 2:])], -1)
