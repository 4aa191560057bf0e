import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tfcount
from tfcount.counting.data import question_records
from tfcount.counting.evaluation.count_scores import Outcome, by_subject_frequency, frequency_bins, ordinality, score
from tfcount.counting.evaluation.evaluator import evaluate
from tfcount.measures.box_matching import matches
from tfcount.measures.certainty import calibration
from tfcount.records.record_folder import RecordFolder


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
    assert scores["qualified"] == scores["by_count"]["5-7"]
    assert list(scores["qualified"].values()) == [1, 0, 4, 1, pytest.approx(30), 4, pytest.approx(200 / 3)]
    assert list(scores["by_count"]["12+"].values()) == [0, None, None, 0, None, None, None]


def test_subjects_fall_into_five_bins_and_unseen():
    frequencies = [90] * 6 + [40, 30, 9, 9, 5, 4, 2, 1, 0]
    groups = by_subject_frequency([Outcome(1, int(frequency > 5)) for frequency in frequencies], frequencies)
    assert [(name, g["times_trained"], g["questions"], g["accuracy"]) for name, g in groups.items()] == [
        *(("1", [90, 90], 6, 100), ("2", [30, 40], 2, 100), ("3", [9, 9], 2, 100)),
        *(("4", [4, 5], 2, 0), ("5", [1, 2], 2, 0), ("unseen", [0, 0], 1, 0)),
    ]


@given(st.lists(st.integers(0, 12)))
def test_every_seen_subject_is_in_one_bin_in_order(frequencies):
    bins = [sorted(members, reverse=True) for members in frequency_bins(frequencies).values()]
    assert [value for members in bins for value in members] == sorted(set(frequencies) - {0}, reverse=True)
    assert sum(map(bool, bins)) == min(5, len(set(frequencies) - {0}))


def test_calibration_by_hand():
    found = calibration([0.9, 0.1, 0.5, 0.7, 0.3] * 2, [1, 0, 1, 1, 0, 1, 0, 0, 0, 0], [(1, 3), (0, 0)] * 5, [2] * 10)
    assert [tuple(fifth.values()) for fifth in found["fifths"]] == [(10, 0), (30, 0), (50, 50), (70, 50), (90, 100)]
    assert (found["largest_gap"], found["coverage"], found["median_width"]) == (30, 50, 1)


def test_ordinality_by_hand():
    found = ordinality(np.log([[4, 2, 1, 1, 1, 1], [4, 1, 1, 2, 1, 1], [2, 1, 1, 1, 1, 4]]))
    assert found["mean_probabilities"]["0"] == [0.4, 0.15, 0.1, 0.15, 0.1, 0.1]
    assert (found["gap_below_5"], found["gap_from_5"]) == ([0.5, 0.5, 1, 1, 1], [0, 0, 0, 0, 1])


@pytest.mark.slow
def test_records_score_as_their_photographs_do(tiny_model, tiny_records, photos):
    loaded, outcomes = tfcount.load(tiny_model), []
    for record in question_records.read(RecordFolder.open(tiny_records)):
        for question in record.questions:
            result = loaded.count(photos / record.image, question.text)
            frame = result.draw().size * 2
            true_boxes = [[value * side for value, side in zip(box, frame, strict=True)] for box in question.boxes]
            matched = matches(result.boxes, true_boxes)
            outcomes.append(Outcome(question.count, result.count, matched=matched, image=record.image))
    (evaluation,) = evaluate([str(tiny_model)], [RecordFolder.open(tiny_records)])
    assert evaluation.scores == evaluation.scores | score(outcomes)
