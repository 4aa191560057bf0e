"""Scores each trial's captions, on the paper's scale: coco-caption's times 100."""

import functools
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.papers.captioning_paper.design import TRIALS
from tfcount import TfcountError
from tfcount.measures import caption_measures
from tfcount.measures.meteor import meteor
from tfcount.measures.statistics import interval
from tfcount.text.ptb import tokenize

Estimate = tuple[float, float, float]  # A mean, and the ends of its 95% bootstrap interval


class Result:
    """One caption for each dev image. Results that are compared have their images in the same order."""

    def __init__(self, written: Sequence[str], references: Sequence[Sequence[str]]) -> None:
        self._tokens = [tokenize(text) for text in written], [list(map(tokenize, group)) for group in references]
        self._ciders = 100 * np.array(caption_measures.cider(*self._tokens))
        self.bleu_1, _, _, self.bleu_4 = 100 * np.array(caption_measures.bleu(*self._tokens))
        self.cider = _estimate(self._ciders)

    def gain_on(self, other: "Result") -> Estimate:
        """In CIDEr. Each draw scores both on the same images."""
        return _estimate(self._ciders - other._ciders)

    @functools.cached_property
    def meteor(self) -> float | None:
        try:
            return 100 * meteor(*self._tokens)
        except TfcountError:  # It needs Java.
            return None


def _estimate(values: np.ndarray) -> Estimate:
    mean = float(values.mean())
    low, high = interval(values, list(map(str, range(len(values))))) if np.ptp(values) else (mean, mean)
    return mean, low, high


def read(work: Path) -> dict[str, Result]:
    from tfcount.captioning import caption_records
    from tfcount.records.record_folder import RecordFolder

    images = [record.captioned for record in caption_records.read(RecordFolder.open(work / "records/dev"))]
    results = {}
    for name in TRIALS:
        rows = json.loads((work / "captions" / f"{name}.json").read_bytes())
        written = {row["image_id"]: row["caption"] for row in rows}
        results[name] = Result([written[image.image] for image in images], [image.captions for image in images])
    return results
