"""Scores counters on a record folder."""

import dataclasses
import itertools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tfcount.counting.config import CounterConfig, parse_zoom
from tfcount.counting.counter import Counter
from tfcount.counting.data import question_records
from tfcount.counting.data.prepare import region_maker
from tfcount.counting.evaluation import count_scores, shared_questions
from tfcount.counting.evaluation.count_scores import Outcome
from tfcount.counting.evaluation.probe import Probe
from tfcount.counting.evaluation.recorded_photographs import RecordedPhotographs
from tfcount.counting.stages import Answer, Stages
from tfcount.errors import QuestionError, TfcountError
from tfcount.formats.examples import Question
from tfcount.io import paths
from tfcount.measures import box_matching, certainty, statistics
from tfcount.measures.grounding_quality import GroundingQuality
from tfcount.records.record_folder import RecordFolder
from tfcount.saving.model_folder import ModelFolder
from tfcount.text import subject, whole_question


@dataclasses.dataclass(frozen=True)
class Answered:
    """`answer` is None if the question names nothing to count. `size` is the image's, where the records have it."""

    question: Question
    answer: Answer | None
    size: tuple[int, ...] | None

    @property
    def miss(self) -> int:
        """How far the answer is from the truth. No answer is taken as 0."""
        return abs((self.answer.count if self.answer else 0) - self.question.count)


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
    data: Sequence[RecordFolder],
    backbone_dir: Path | None = None,
    probe: Probe | None = None,
    trained_on: Mapping[str, int] | None = None,
    photographs: Path | None = None,
    zoom: str | int = "auto",
    precision: str | None = None,
) -> Iterator[Evaluation]:
    """Scores each model on its own folder in `data`, and tests it against the first. All are checked before any runs.

    `trained_on` replaces what the models' folders say. With a `probe`, each model's grounding quality is tested against
    that of the first that has one.
    """
    folders = [ModelFolder.open(model, CounterConfig) for model in models]
    for model, folder, records in zip(models, folders, data, strict=True):
        try:
            region_maker(folder.config).check_all([records], folder)
            parse_zoom(zoom, folder.config)
        except TfcountError as error:
            hint = " Each --model can have its own --data, in the same order." if len(models) > 1 else ""
            raise TfcountError(f"--model={model}: {error}{hint}") from error
    first, grounded = None, dict[str, Any]()
    for model, folder, records, places in zip(models, folders, data, shared_questions.places(data), strict=True):
        records.mention_precision(precision or folder.config.wanted_precision)
        stages = Stages.of(folder.load(Counter, backbone_dir, with_backbone=False), precision)
        tiles = RecordedPhotographs(
            stages, photographs or paths.optional(records.photographs or None), parse_zoom(zoom)
        )
        answered, by_category = _run(stages, tiles, records, places, probe)
        subjects = trained_on or folder.subjects()
        scores = {"model": model, "data": str(records.path), **_scores(answered, subjects)}
        scores |= _grounding(by_category, grounded, was_measured=bool(probe) and not folder.config.is_blind)
        scores["difference"] = first and _difference(answered, first)
        evaluation = Evaluation(folder.config, folder.subjects(), subjects, answered, scores)
        first, grounded = first or evaluation, grounded or (scores if by_category else {})
        yield evaluation


def _run(
    stages: Stages,
    photographs: RecordedPhotographs,
    records: RecordFolder,
    places: Mapping[int, int] | None,
    probe: Probe | None,
) -> tuple[list[Answered], dict[str, float]]:
    answered, quality = dict[int, Answered](), GroundingQuality(probe.vectors if probe else {})
    positions = itertools.count()
    for record in question_records.read_all([records], "Evaluating"):
        asked = dict(zip(itertools.islice(positions, len(record.questions)), record.questions, strict=True))
        if places is not None and not (asked := {places[at]: q for at, q in asked.items() if at in places}):
            continue
        described = stages.describe(record.regions.features, record.regions.boxes)
        ask = photographs.about(record, described)
        for place, question in asked.items():
            try:
                answer = ask(question)
                kept = {name: values for name, values in answer.details.items() if name in ("indices", "count_logits")}
                answered[place] = Answered(
                    question, dataclasses.replace(answer, details=kept, steps=None), record.regions.size
                )
            except QuestionError:
                answered[place] = Answered(question, None, record.regions.size)
        if probe:
            probe.ask(stages, described, record.image, quality)
    return [answered[place] for place in sorted(answered)], quality.by_category()


def _difference(answered: Sequence[Answered], first: Evaluation) -> dict[str, Any]:
    """Tests the accuracy, in points, and the absolute error against the first model's."""
    images, pair = [row.question.image for row in first.answered], (answered, first.answered)
    right = ([100 * bool(row.answer and row.answer.count == row.question.count) for row in own] for own in pair)
    errors = ([row.miss for row in own] for own in pair)
    return {
        "against": first.scores["model"],
        "accuracy": statistics.paired_difference(next(right), next(right), images),
        "absolute_error": statistics.paired_difference(next(errors), next(errors), images),
    }


def _scores(answered: Sequence[Answered], trained_on: Mapping[str, int] | None) -> dict[str, Any]:
    texts, answers = [row.question.text for row in answered], [row.answer for row in answered if row.answer]
    picks = all(answer.is_picked for answer in answers)
    outcomes = [_outcome(*pair, picks) for pair in zip(answered, subject.are_qualified(texts), strict=True)]
    scores = {**count_scores.score(outcomes), "by_subject_frequency": None, "ordinality": None, "calibration": None}
    scores["by_qualifier"] = count_scores.by_qualifier(outcomes, whole_question.kinds_of_qualifier(texts))
    if stated := [
        (row.question.count, row.answer.count, row.answer.confidence, row.answer.low, row.answer.high)
        for row in answered
        if row.answer and row.answer.confidence is not None
    ]:
        true, counted, confidences, lows, highs = map(list, zip(*stated, strict=True))
        scores["calibration"] = certainty.calibration(
            confidences, np.equal(counted, true).tolist(), [*zip(lows, highs, strict=True)], true
        )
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
