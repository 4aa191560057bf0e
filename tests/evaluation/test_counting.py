import pytest

import tfcount
from tfcount.data import question_records
from tfcount.data.records import RecordFolder
from tfcount.evaluation.counting import Outcome, evaluate, score
from tfcount.metrics.boxes import matches


def test_scores_by_hand():
    scores = score(
        [
            Outcome(true=2, predicted=2, answers=["2"] * 10, matched=1),
            Outcome(true=6, predicted=2, is_qualified=True, answers=["2"] + ["6"] * 9, matched=2),
            Outcome(true=0, predicted=0, matched=0),
            Outcome(true=3, predicted=None, answers=["3"]),
        ]
    )
    assert (scores["accuracy"], scores["rmse"], scores["unanswered"]) == (50, 2.5, 1)
    assert scores["vqa_accuracy"] == pytest.approx(65)
    assert (scores["box_precision"], scores["box_recall"], scores["box_f1"]) == (3 / 4, 3 / 8, 1 / 2)
    assert scores["qualified"] == scores["by_count"]["5-7"] == {"questions": 1, "accuracy": 0, "rmse": 4}
    assert scores["by_count"]["12+"] == {"questions": 0, "accuracy": None, "rmse": None}


def test_records_score_as_their_photographs_do(tiny_model, tiny_records, photos):
    loaded, outcomes = tfcount.load(tiny_model), []
    for record in question_records.read(RecordFolder.open(tiny_records)):
        for question in record.questions:
            result = loaded.count(photos / record.image, question.text)
            frame = result.draw().size * 2
            true_boxes = [[value * side for value, side in zip(box, frame, strict=True)] for box in question.boxes]
            outcomes.append(Outcome(question.count, result.count, matched=matches(result.boxes, true_boxes)))
    (scores,) = evaluate([str(tiny_model)], RecordFolder.open(tiny_records))
    assert scores == {"model": str(tiny_model), "data": str(tiny_records), **score(outcomes)}
