"""Scores each trial's captions, on the paper's scale: coco-caption's times 100."""

import collections
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.papers.captioning_paper import design
from benchmarks.papers.running import Estimate, estimate
from tfcount.measures import caption_measures
from tfcount.text.ptb import tokenize


class Result:
    """For each seed, one caption for each dev image. Results that are compared have their images in the same order."""

    def __init__(
        self,
        written: Sequence[Sequence[str]],
        references: Sequence[Sequence[str]],
        nats: Sequence[Sequence[float]] = (),
    ) -> None:
        wanted = [list(map(tokenize, group)) for group in references]
        by_seed = [list(map(tokenize, captions)) for captions in written]
        ciders = 100 * np.array([caption_measures.cider(own, wanted) for own in by_seed])
        self.bleu_4 = 100 * np.mean([caption_measures.bleu(own, wanted)[3] for own in by_seed])
        self.cider_by_seed, self._ciders = ciders.mean(axis=1), ciders.mean(axis=0)
        self.cider, self.nats = estimate(self._ciders), np.mean(nats, axis=0) if nats else None

    def gain_on(self, other: "Result") -> Estimate:
        """In CIDEr. Each draw scores both on the same images."""
        return estimate(self._ciders - other._ciders)

    def nats_less(self, other: "Result") -> Estimate:
        return estimate(self.nats - other.nats)


def read(work: Path, trials: Sequence[tuple[str, int]]) -> dict[str, Result]:
    from tfcount.captioning import caption_records
    from tfcount.records.record_folder import RecordFolder

    references = [own.captioned.captions for own in caption_records.read(RecordFolder.open(work / "records/dev"))]
    found = collections.defaultdict(list)
    for name, seed in trials:
        found[name].append(json.loads(design.trial_file(work, name, seed).read_bytes()))
    return {
        name: Result([own["captions"] for own in seeds], references, [own["nats"] for own in seeds if own["nats"]])
        for name, seeds in found.items()
    }
