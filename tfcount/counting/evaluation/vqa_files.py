"""Scores anybody's predicted counts. It does not import TensorFlow."""

import functools
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from tfcount.counting.evaluation import count_scores
from tfcount.counting.evaluation.count_scores import Outcome
from tfcount.errors import TfcountError
from tfcount.formats import counts, questions, vqa, vqa_results
from tfcount.formats.examples import Question
from tfcount.formats.image_names import Finder, composed
from tfcount.formats.vqa_results import Prediction
from tfcount.io import archives, json_files
from tfcount.measures import statistics
from tfcount.wording import quantity

_Reference: TypeAlias = tuple[object, str, int, Sequence[str]]  # A question's key, image, true count and all answers
_FIGURES = "questions accuracy rmse absolute_error relative_error intervals unanswered by_count".split()
_NO_COUNT = -1
_MOST_COUNTED = 20  # As in HowMany-QA. VQA's larger numbers are mostly years and the numbers on buses.

_log = logging.getLogger(__name__)


def score(predictions: Path, references: Path, subset: Sequence[Question] | None = None) -> dict[str, Any]:
    """Scores each question that has a prediction by VQA accuracy, and those whose label is a count as counts too.

    `subset` is the questions of the record folder `references`. Predictions for any others are then left out.
    """
    predicted, outcomes, total = vqa_results.read(predictions), [], 0
    if not predicted:
        raise TfcountError(f"{predictions}: the file has no predictions.")
    if predicted[0].question_id is None:
        table = _read_table(references, predictions) if subset is None else subset
        given, labelled = _by_question(predicted, table, references)
    else:
        given = {one.question_id: one for one in predicted}
        labelled = _read_references(references) if subset is None else _from_questions(subset, references)
    waiting = dict(given)
    for key, image, true, answers in labelled:
        total += 1
        if key in given:
            waiting.pop(key, None)
            said = given[key].answer
            outcomes.append(Outcome(true, counts.in_prediction(said), answers=answers, image=image, said=said))
    if waiting and (subset is None or not outcomes):
        first = next(iter(waiting.values()))
        asked = f'"{first.question}" about {first.image}' if first.question_id is None else first.question_id
        raise TfcountError(f"{first.where}: {references} has no question {asked} (it lacks {len(waiting)} in all).")
    if waiting:
        _log.warning("Left out %s for questions that %s lacks.", quantity(len(waiting), "prediction"), references)
    if len(outcomes) < total:
        _log.warning(
            "Scored only %d of the %d questions in %s. The rest have no prediction.", len(outcomes), total, references
        )
    scores, rated = count_scores.score([o for o in outcomes if o.true != _NO_COUNT]), count_scores.vqa_scores(outcomes)
    scores["intervals"]["vqa_accuracy"] = statistics.interval(**rated)
    return {
        "predictions": str(predictions),
        "references": str(references),
        **{key: scores[key] for key in _FIGURES},
        "vqa_questions": len(rated["values"]),
        "vqa_accuracy": sum(rated["values"]) / len(rated["values"]) if rated["values"] else None,
    }


def _vqa_annotations(path: Path) -> archives.Member | None:
    """Returns None for a table of questions."""
    member = archives.only_member(path, "VQA annotations, or of questions")
    return member if member.inner or "annotations" in json_files.outline(member) else None


def _read_table(references: Path, predictions: Path) -> list[Question]:
    if _vqa_annotations(references):
        raise TfcountError(
            f'{predictions}: it needs "question_id" and "answer", since {references} knows questions only by their ids.'
        )
    return questions.read_questions(references)


def _by_question(
    predicted: Sequence[Prediction], asked: Sequence[Question], where: Path
) -> tuple[dict[object, Prediction], Iterator[_Reference]]:
    """Gives both sides an image and a question as their key. `count DIR` names images with their folder."""
    images = {question.image for question in asked}
    find, given, owners = functools.cache(Finder(images).by_spelling), dict[object, Prediction](), dict[str, str]()
    for one in predicted:
        if len(found := [one.image] if one.image in images else find(one.image)) > 1:
            raise TfcountError(f"{one.where}: the image is {one.image}, and {where} has several with that name.")
        image = found[0] if found else one.image
        if (owner := owners.setdefault(image, one.image)) != one.image:
            raise TfcountError(f"{one.where}: both {owner} and {one.image} fit {image} in {where}.")
        if given.setdefault((image, _wording(one.question)), one).answer != one.answer:
            raise TfcountError(f'{one.where}: a second, different answer to "{one.question}" about {one.image}.')
    return given, (((row.image, _wording(row.text)), row.image, row.count, row.answers) for row in asked)


def _wording(question: str) -> str:
    return " ".join(composed(question).casefold().split()).rstrip("? ")


def _read_references(path: Path) -> Iterator[_Reference]:
    """Reads VQA's annotations, or a table of questions."""
    if not (member := _vqa_annotations(path)):
        yield from _from_questions(questions.read_questions(path), path)
        return
    for entry in vqa.annotations(member):
        count = counts.in_vqa_answer(entry.answer)
        true = count if count is not None and count <= _MOST_COUNTED else _NO_COUNT
        yield entry.question_id, str(entry.image_id or entry.question_id), true, entry.answers


def _from_questions(asked: Sequence[Question], where: Path) -> Iterator[_Reference]:
    vqa_results.check_ids(asked, where)
    return ((row.question_id, row.image, row.count, row.answers) for row in asked)
