"""A model's dev scores over its seeds, their paired differences, and the proposals' recall."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from benchmarks.papers.running import Estimate, estimate
from tfcount.counting.data import question_records
from tfcount.formats.boxes import reader
from tfcount.measures.box_matching import MATCH_IOU, ious
from tfcount.records.record_folder import RecordFolder


class Result:
    """Each seed's scores, with `rows` of an image, the true count and the answer. All models' rows are in one order."""

    def __init__(self, by_seed: Sequence[Mapping]) -> None:
        self.by_seed, self._images = by_seed, [image for image, _, _ in by_seed[0]["rows"]]
        self._right = np.mean([[100 * (true == said) for _, true, said in own["rows"]] for own in by_seed], axis=0)
        tables = [own["grounding_by_category"] or {} for own in by_seed]
        self._grounding = {name: np.mean([t[name] for t in tables if name in t]) for name in set().union(*tables)}

    def mean(self, score: str) -> float | None:
        values = [own[score] for own in self.by_seed]
        return None if None in values else float(np.mean(values))

    def gain_on(self, other: "Result") -> Estimate:
        """In accuracy. Each draw scores both on the same photographs."""
        return estimate(self._right - other._right, self._images)

    def grounding_gain_on(self, other: "Result") -> Estimate | None:
        """Each draw is of the categories of which both counted something."""
        shared = sorted(self._grounding.keys() & other._grounding.keys())
        return estimate([self._grounding[own] - other._grounding[own] for own in shared], shared) if shared else None


def found_boxes(records: Path, instances: Path) -> tuple[np.ndarray, np.ndarray]:
    """For each labelled object, whether a proposal has it at IoU 0.5, and its share of the photograph."""
    objects, found, areas = reader.read_objects(instances)[0], [], []
    for record in question_records.read(RecordFolder.open(records)):
        boxes = np.reshape([thing.box for thing in objects.get(record.image, ())], (-1, 4))
        found += list(ious(boxes, record.regions.boxes).max(axis=1) >= MATCH_IOU)
        areas += list(np.prod(boxes[:, 2:] - boxes[:, :2], axis=1))
    return np.array(found), np.array(areas)
