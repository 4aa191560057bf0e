"""Grounding quality (Trott et al., appendix D): how like the thing asked about are the things counted?"""

import collections
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from tfcount.measures.box_matching import MATCH_IOU, ious

_NOTHING = 1e-6


class GroundingQuality:
    """Adds up Eq. 22 and 23 over images. `vectors` has a word vector for each category."""

    def __init__(self, vectors: Mapping[str, np.ndarray]) -> None:
        self._vectors = {name: vector / np.linalg.norm(vector) for name, vector in vectors.items()}
        self._similarity, self._count = (collections.defaultdict[str, float](float) for _ in range(2))

    def add(
        self, asked: str, weights: np.ndarray, proposals: ArrayLike, objects: ArrayLike, categories: Sequence[str]
    ) -> None:
        """One answer about the category `asked`: a weight for each proposal, in an image with these objects."""
        overlaps = ious(proposals, objects)
        similarities = np.array([self._vectors[name] @ self._vectors[asked] for name in categories])
        of_proposals = np.where(overlaps.max(axis=1) > MATCH_IOU, similarities[overlaps.argmax(axis=1)], 0)
        self._similarity[asked] += float(weights @ of_proposals)
        self._count[asked] += float(weights.sum())

    def by_category(self) -> dict[str, float]:
        """Eq. 24. It is not defined for a category of which nothing was counted."""
        return {name: self._similarity[name] / count for name, count in sorted(self._count.items()) if count > _NOTHING}
