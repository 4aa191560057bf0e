"""Whether the things counted are the right things."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from pycocotools import mask

MATCH_IOU = 0.5
NO_OBJECT = -1
_LEAST_IOU = 0.2
_POINT_HEIGHTS = (0.5, 0.15)  # People put a point in an object's middle, or on a person's head.
_POINT_REACH = (0.4, 0.3)  # How far from there it may lie, across and down, as shares of the box
_POINTS_IN_A_GROUP = 7


def ious(first: ArrayLike, second: ArrayLike) -> np.ndarray:
    """Each pair's intersection over union, `(len(first), len(second))`, of `[x0, y0, x1, y1]` boxes."""
    first, second = _corner_and_size(first), _corner_and_size(second)
    return np.reshape(mask.iou(first, second, [False] * len(second)), (len(first), len(second)))


def matches(predicted: ArrayLike, true: ArrayLike) -> int:
    """How many `[x0, y0, x1, y1]` boxes match distinct true ones. As in COCO, each in turn takes its best free box."""
    if not (all_overlaps := ious(predicted, true)).size:
        return 0
    free = np.ones(all_overlaps.shape[1], bool)
    for overlaps in all_overlaps:
        best = np.argmax(overlaps * free)
        if free[best] and overlaps[best] >= MATCH_IOU:
            free[best] = False
    return int(np.sum(~free))


def precision_recall_f1(matched: int, predicted: int, true: int) -> tuple[float, float, float]:
    """From totals over a data set. Each is 0 where it has nothing to divide by."""
    return matched / max(predicted, 1), matched / max(true, 1), 2 * matched / max(predicted + true, 1)


def _corner_and_size(boxes: ArrayLike) -> np.ndarray:
    corners = np.asarray(boxes, np.float64).reshape(-1, 4)
    return np.concatenate([corners[:, :2], corners[:, 2:] - corners[:, :2]], axis=1)


def objects_shown(boxes: np.ndarray, true_boxes: Any, points: Any = None) -> np.ndarray:
    """Returns the index of the object that each of the regions `(N, 4)` shows, or `NO_OBJECT`."""
    if points:
        return _by_points(boxes, np.array(points))
    if not true_boxes:
        return np.full(len(boxes), NO_OBJECT)
    iou = ious(boxes, true_boxes)
    # An object that no region fits well is still there to count, by those that fit it best.
    iou[iou < np.clip(0.9 * iou.max(axis=0), _LEAST_IOU, MATCH_IOU)] = 0
    return np.where(iou.max(axis=1) > 0, iou.argmax(axis=1), NO_OBJECT)


def _by_points(boxes: np.ndarray, points: np.ndarray) -> np.ndarray:
    """A region shows the nearest point to where such labels are put, which the best regions tell."""
    within = (points - boxes[:, None, :2]) / (boxes[:, None, 2:] - boxes[:, None, :2] + 1e-6)
    options = [np.hypot(*np.moveaxis((within - (0.5, height)) / _POINT_REACH, -1, 0)) for height in _POINT_HEIGHTS]
    distances = min(options, key=lambda own: np.minimum(own[: len(points)].min(axis=1), 1).mean())
    is_group = np.all(np.abs(within - 0.5) < 0.5, axis=-1).sum(axis=1) >= _POINTS_IN_A_GROUP
    return np.where((distances.min(axis=1) < 1) & ~is_group, distances.argmin(axis=1), NO_OBJECT)
