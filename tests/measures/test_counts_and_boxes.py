import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfcount.measures import box_matching, count_errors, statistics, vqa_accuracy


def test_accuracy_and_rmse_by_hand():
    predicted, true = [2, 5, None, None], [2, 1, 3, 0]
    assert count_errors.accuracy(predicted, true) == 25
    assert count_errors.rmse(predicted, true) == 2.5


@pytest.mark.parametrize(("agreeing", "expected"), [(0, 0), (1, 30), (2, 60), (3, 90), (4, 100), (10, 100)])
def test_vqa_accuracy_by_hand(agreeing, expected):
    assert vqa_accuracy.accuracy("2", ["2"] * agreeing + ["many"] * (10 - agreeing)) == pytest.approx(expected)


def test_vqa_answers_are_normalised_unless_they_all_agree():
    assert vqa_accuracy.accuracy("2", ["Two.", "2!", "the 2", "2.5", "2-3"] + ["7"] * 5) == pytest.approx(90)
    assert vqa_accuracy.accuracy("2", ["two"] * 10) == 0


def test_each_true_box_is_matched_once():
    true = [[0, 0, 10, 10], [20, 0, 30, 10]]
    assert box_matching.matches([[0, 0, 10, 10], [0, 0, 10, 9]], true) == 1
    assert box_matching.matches([[0, 0, 10, 5], [20, 0, 30, 4.9]], true) == 1
    assert box_matching.matches([], true) == box_matching.matches(true, []) == 0
    assert box_matching.precision_recall_f1(matched=1, predicted=2, true=4) == (0.5, 0.25, pytest.approx(1 / 3))


@given(st.lists(st.tuples(*[st.integers(0, 5)] * 2, *[st.integers(6, 12)] * 2), max_size=6))
def test_boxes_match_themselves(corners):
    assert box_matching.matches(corners[::-1], corners) == len(corners)


def test_vqa_accuracy_equals_the_official_evaluator(real_data):
    reference = real_data / "reference/vqa_accuracy"
    official = json.loads((reference / "official_scores.json").read_text())["evalQA"]
    annotations = json.loads(gzip.decompress((real_data / "formats/vqa/annotations_3000.json.gz").read_bytes()))
    annotations = annotations["annotations"] if isinstance(annotations, dict) else annotations
    answers = {row["question_id"]: [answer["answer"] for answer in row["answers"]] for row in annotations}
    predictions = json.loads((reference / "predictions.json").read_text())
    ours = [vqa_accuracy.accuracy(row["answer"], answers[row["question_id"]]) for row in predictions]
    assert len(ours) == 966
    assert ours == pytest.approx([official[str(row["question_id"])] for row in predictions])


def test_the_paired_test_is_the_exact_sign_test_where_each_image_has_one_question():
    first, second = [1] * 7 + [0] * 1 + [1] * 5, [0] * 7 + [1] * 1 + [1] * 5
    test = statistics.paired_difference(first, second, list("abcdefghijklm"))
    assert (test["mean"], test["p"]) == pytest.approx((6 / 13, 2 * (1 + 8) / 2**8))
    assert test["interval"][0] < test["mean"] < test["interval"][1]


def test_questions_about_one_image_are_no_independent_evidence():
    assert statistics.paired_difference([1] * 20, [0] * 20, ["a"] * 10 + ["b"] * 10)["p"] == 0.5
