"""Whether the things counted are the right things."""

import numpy as np
from numpy.typing import ArrayLike
from pycocotools import mask

MATCH_IOU = 0.5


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
