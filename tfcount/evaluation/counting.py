"""Scores counters on a record folder."""

import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from tfcount.configuration import COUNTING
from tfcount.data import question_records
from tfcount.data.records import RecordFolder
from tfcount.errors import QuestionError
from tfcount.metrics import boxes, counts
from tfcount.models.folder import ModelFolder
from tfcount.models.stages import Stages
from tfcount.text.subject import understand

_COUNT_BINS = ((0, 0), (1, 1), (2, 2), (3, 3), (4, 4), (5, 7), (8, 11), (12, None))
_VQA_ANSWERS = 10


@dataclasses.dataclass(frozen=True)
class Outcome:
    """How one question went. `predicted` is None if it names nothing to count, and `matched` if it has no boxes."""

    true: int
    predicted: int | None
    is_qualified: bool = False
    answers: Sequence[str] = ()
    matched: int | None = None


def evaluate(
    models: Sequence[str], records: RecordFolder, backbone_dir: Path | None = None
) -> Iterator[dict[str, Any]]:
    """Yields each model's scores. All the models are checked before the first one runs."""
    folders = [ModelFolder.open(model, COUNTING) for model in models]
    for folder in folders:
        records.check_features(question_records.features_of(folder.config))
    for model, folder in zip(models, folders, strict=True):
        outcomes = list(_outcomes(Stages(folder.load(backbone_dir)), records))
        yield {"model": model, "data": str(records.path), **score(outcomes)}


def score(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    """The figures that docs/training.md lists. One that no question contributes to is None."""
    vqa = [counts.vqa_accuracy(o.predicted, o.answers) for o in outcomes if len(o.answers) == _VQA_ANSWERS]
    boxed = [(o.matched, o.predicted or 0, o.true) for o in outcomes if o.matched is not None and o.true]
    box_scores = boxes.precision_recall_f1(*map(sum, zip(*boxed, strict=True))) if boxed else (None,) * 3
    by_count = {}
    for low, high in _COUNT_BINS:
        name = f"{low}+" if high is None else str(low) if low == high else f"{low}-{high}"
        by_count[name] = _count_scores([o for o in outcomes if low <= o.true and (high is None or o.true <= high)])
    return {
        **_count_scores(outcomes),
        "vqa_accuracy": sum(vqa) / len(vqa) if vqa else None,
        "unanswered": sum(o.predicted is None for o in outcomes),
        **dict(zip(("box_precision", "box_recall", "box_f1"), box_scores, strict=True)),
        "plain": _count_scores([o for o in outcomes if not o.is_qualified]),
        "qualified": _count_scores([o for o in outcomes if o.is_qualified]),
        "by_count": by_count,
    }


def _count_scores(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    predicted, true = [o.predicted for o in outcomes], [o.true for o in outcomes]
    return {
        "questions": len(outcomes),
        "accuracy": counts.accuracy(predicted, true) if outcomes else None,
        "rmse": counts.rmse(predicted, true) if outcomes else None,
    }


def _outcomes(stages: Stages, records: RecordFolder) -> Iterator[Outcome]:
    total = records.manifest["num_images"]
    for record in tqdm(question_records.read(records), "Evaluating", total, False, unit="image", disable=None):
        patches = stages.describe_patches(record.features[None])
        for question in record.questions:
            try:
                subject, ignored = understand(question.text)
            except QuestionError:
                yield Outcome(question.count, None, False, question.answers, None if question.boxes is None else 0)
                continue
            outputs = stages.count(patches, stages.queries(subject))
            count = int(outputs["count"].numpy()[0])
            found = outputs["boxes"].numpy()[0, :count]
            matched = None if question.boxes is None else boxes.matches(found, question.boxes)
            yield Outcome(question.count, count, bool(ignored), question.answers, matched)
