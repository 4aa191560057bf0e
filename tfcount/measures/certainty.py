"""Whether a counter is right as often as it says, and whether its ranges hold the truth."""

from collections.abc import Sequence
from typing import Any

import numpy as np

_PARTS = 5


def calibration(
    confidences: Sequence[float], are_right: Sequence[bool], ranges: Sequence[tuple[int, int]], true: Sequence[int]
) -> dict[str, Any]:
    """Returns these, with all shares in percent.

    Returns:
        fifths: From the least sure questions to the surest, their mean `confidence` and their `accuracy`.
        largest_gap: The most by which those two differ.
        coverage, median_width: How often `low` to `high` holds the true count, and the usual `high - low`.
    """
    stated, right = 100 * np.array(confidences), 100 * np.array(are_right, float)
    parts = np.array_split(np.argsort(stated, kind="stable"), min(_PARTS, len(stated)))
    fifths = [{"confidence": float(stated[own].mean()), "accuracy": float(right[own].mean())} for own in parts]
    low, high = np.array(ranges).T
    return {
        "fifths": fifths,
        "largest_gap": max(abs(fifth["confidence"] - fifth["accuracy"]) for fifth in fifths),
        "coverage": float(100 * np.mean((low <= true) & (high >= true))),
        "median_width": float(np.median(high - low)),
    }
