"""Scores counters on a record folder."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from tfcount.configuration import kinds
from tfcount.counting import question_records
from tfcount.counting.config import CounterConfig
from tfcount.counting.evaluation import count_scores
from tfcount.counting.evaluation.count_scores import Outcome
from tfcount.counting.evaluation.probe import Probe
from tfcount.counting.model import Counter
from tfcount.counting.stages import Answer, Stages
from tfcount.errors import QuestionError
from tfcount.formats.examples import Question
from tfcount.measures import box_matching, statistics
from tfcount.measures.grounding_quality import GroundingQuality
from tfcount.records.record_folder import RecordFolder
from tfcount.saving.model_folder import ModelFolder
from tfcount.text import subject


@dataclasses.dataclass(frozen=True)
class Answered:
    """`answer` is None if the question names nothing to count. `size` is the image's, where the records have it."""

    question: Question
    answer: Answer | None
    size: tuple[int, ...] | None


@dataclasses.dataclass(frozen=True)
class Evaluation:
    """One model on the records.

    `stored_subjects` is how many training questions counted each noun, if its folder says, and `trained_on` is what
    the scores took that to be.
    """

    config: CounterConfig
    stored_subjects: Mapping[str, int] | None
    trained_on: Mapping[str, int] | None
    answered: list[Answered]
    scores: dict[str, Any]


def evaluate(
    models: Sequence[str],
    records: RecordFolder,
    backbone_dir: Path | None = None,
    probe: Probe | None = None,
    trained_on: Mapping[str, int] | None = None,
) -> Iterator[Evaluation]:
    """All the models are checked before the first one runs. `trained_on` replaces what their folders say.

    With a `probe`, each model's grounding quality is tested against that of the first that has one.
    """
    folders = [ModelFolder.open(model, CounterConfig) for model in models]
    for folder in folders:
        kinds.of(folder.config).model_class.region_maker(folder.config).check(records, folder.features)
    first: dict[str, Any] = {}
    for model, folder in zip(models, folders, strict=True):
        answered, by_category = _run(Stages(folder.load(Counter, backbone_dir, with_backbone=False)), records, probe)
        subjects = trained_on or folder.subjects()
        scores = {"model": model, "data": str(records.path), **_scores(answered, subjects)}
        scores |= _grounding(by_category, first, was_measured=bool(probe) and not folder.config.is_blind)
        first = first or (scores if by_category else {})
        yield Evaluation(folder.config, folder.subjects(), subjects, answered, scores)


def _run(stages: Stages, records: RecordFolder, probe: Probe | None) -> tuple[list[Answered], dict[str, float]]:
    answered, quality = [], GroundingQuality(probe.vectors if probe else {})
    total = records.manifest["num_images"]
    for record in tqdm(question_records.read(records), "Evaluating", total, False, unit="image", disable=None):
        described = stages.describe(record.regions.features, record.regions.boxes)
        for question in record.questions:
            try:
                answer = stages.answer(described, question.text)
                kept = {name: values for name, values in answer.details.items() if name in ("indices", "count_logits")}
                answered.append(Answered(question, dataclasses.replace(answer, details=kept), record.regions.size))
            except QuestionError:
                answered.append(Answered(question, None, record.regions.size))
        if probe:
            probe.ask(stages, described, record.image, quality)
    return answered, quality.by_category()


def _scores(answered: Sequence[Answered], trained_on: Mapping[str, int] | None) -> dict[str, Any]:
    texts, answers = [row.question.text for row in answered], [row.answer for row in answered if row.answer]
    picks = all(answer.is_picked for answer in answers)
    outcomes = [_outcome(*pair, picks) for pair in zip(answered, subject.are_qualified(texts), strict=True)]
    scores = {**count_scores.score(outcomes), "by_subject_frequency": None, "ordinality": None}
    if trained_on is not None:
        frequencies = [trained_on.get(noun, 0) for noun in subject.head_nouns(texts)]
        scores["by_subject_frequency"] = count_scores.by_subject_frequency(outcomes, frequencies)
    if answers and "count_logits" in answers[0].details:
        scores["ordinality"] = count_scores.ordinality(np.stack([answer.details["count_logits"] for answer in answers]))
    return scores


def _outcome(row: Answered, is_qualified: bool, picks: bool) -> Outcome:
    question, answer = row.question, row.answer
    has_boxes = picks and question.boxes is not None
    matched = box_matching.matches(answer.boxes if answer else [], question.boxes or []) if has_boxes else None
    return Outcome(
        question.count, answer.count if answer else None, is_qualified, question.answers, matched, question.image
    )


def _grounding(by_category: Mapping[str, float], first: Mapping[str, Any], was_measured: bool) -> dict[str, Any]:
    test = None
    if by_category and first:
        test = {"against": first["model"], **statistics.paired_t_test(by_category, first["grounding_by_category"])}
    return {
        "grounding_quality": float(np.mean(list(by_category.values()))) if by_category else None,
        "grounding_by_category": dict(by_category) if was_measured else None,
        "grounding_test": test,
    }
