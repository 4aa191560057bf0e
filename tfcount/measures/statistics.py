"""How sure a figure is."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

_RESAMPLES = 2000


def interval(values: Sequence[float], images: Sequence[str]) -> list[float] | None:
    """The 95% bootstrap interval of the mean. Whole images are drawn, since questions about one are not independent."""
    from scipy import stats  # Slow to import

    names, image_of = np.unique(np.array(images, object), return_inverse=True)
    if len(names) < 2:
        return None
    found = stats.bootstrap(
        (np.bincount(image_of, values), np.bincount(image_of)),
        lambda totals, sizes, axis: totals.sum(axis) / sizes.sum(axis),
        n_resamples=_RESAMPLES,
        batch=100,
        paired=True,
        method="percentile",
        rng=0,
    )
    return [float(end) for end in found.confidence_interval]


def paired_difference(first: Sequence[float], second: Sequence[float], images: Sequence[str]) -> dict[str, Any]:
    """Compares two models on the same examples: the mean of `first - second`, its 95% `interval`, and a two-sided `p`.

    If neither model were better, each image's difference would as likely have the other sign. `p` comes of flipping.
    """
    from scipy import stats

    differences = np.subtract(first, second, dtype=float)
    by_image = np.bincount(np.unique(np.array(images, object), return_inverse=True)[1], differences)
    p = 1.0
    if len(changed := by_image[by_image != 0]) > 1:
        test = stats.permutation_test((changed,), np.sum, permutation_type="samples", batch=100, rng=0)
        p = float(test.pvalue)
    return {"mean": float(differences.mean()), "interval": interval(differences.tolist(), images), "p": p}


def paired_t_test(first: Mapping[str, float], second: Mapping[str, float]) -> dict[str, Any]:
    """Two-sided, of `first - second` over the keys that both have. Equal differences have no `t` or `p`."""
    from scipy import stats

    differences = np.array([first[key] - second[key] for key in first if key in second])
    test = stats.ttest_1samp(differences, 0) if len(differences) > 1 and np.ptp(differences) > 1e-9 else None
    return {
        "pairs": len(differences),
        "mean_difference": float(differences.mean()) if len(differences) else None,
        "t": None if test is None else float(test.statistic),
        "p": None if test is None else float(test.pvalue),
    }
