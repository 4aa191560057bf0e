"""Whether the things counted are the right things."""

import numpy as np
from numpy.typing import ArrayLike
from pycocotools import mask

MATCH_IOU = 0.5


def matches(predicted: ArrayLike, true: ArrayLike) -> int:
    """How many `[x0, y0, x1, y1]` boxes match distinct true ones. As in COCO, each in turn takes its best free box."""
    predicted, true = _corner_and_size(predicted), _corner_and_size(true)
    if not len(predicted) or not len(true):
        return 0
    free = np.ones(len(true), bool)
    for overlaps in mask.iou(predicted, true, [False] * len(true)):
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
