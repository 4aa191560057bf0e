import gzip
import json
import shutil

import pytest

from tests.support.sample_files import write_json, write_vqa, zip_up
from tfcount.formats import vqa_results


@pytest.fixture
def annotations(tmp_path):
    rows = [(1, 1, "How many?", "2"), (2, 1, "How many?", "5"), (3, 2, "Is it?", "yes"), (4, 3, "How many?", "1")]
    return zip_up(write_vqa(tmp_path, "val2014", rows)[1])


def score(cli, folder, references, answers):
    file = write_json(folder / "p.json", [{"question_id": key, "answer": answer} for key, answer in answers])
    return cli("evaluate", f"--predictions={file}", f"--references={references}", "--json")


def test_a_result_file_by_hand(cli, tmp_path, annotations):
    run = score(cli, tmp_path, annotations, [(1, "Two."), (2, 1), ("3", "yes")])
    expected = {"questions": 2, "accuracy": 50, "rmse": 8**0.5, "vqa_questions": 3, "vqa_accuracy": 40}
    assert {key: run.rows[0][key] for key in expected} == pytest.approx(expected)
    assert "Scored only 3 of the 4 questions" in run.err


@pytest.mark.parametrize(
    ("answers", "message"),
    [
        ([(1, "2"), (9, "2")], "entry 2: "),
        ([(1, "2"), (1, "3")], "entry 2: a second answer to question 1"),
        ([(1, None)], 'entry 1: "answer" is missing'),
    ],
)
def test_a_bad_row_is_named(cli, tmp_path, annotations, answers, message):
    run = score(cli, tmp_path, annotations, answers)
    assert (run.status, run.out) == (1, "") and f"p.json, {message}" in run.err


def test_a_year_is_no_count_and_a_result_file_may_be_gzipped(cli, tmp_path):
    references = write_vqa(tmp_path, "val2014", [(1, 1, "How many?", "2"), (2, 1, "What year?", "2014")])[1]
    (file := tmp_path / "p.csv.gz").write_bytes(gzip.compress(b"question_id,answer\n1,3\n2,1990\n"))
    (scores,) = cli("evaluate", f"--predictions={file}", f"--references={references}", "--json").rows
    assert (scores["questions"], scores["rmse"], scores["vqa_questions"]) == (1, 1, 2)


def test_an_empty_result_file_is_named(cli, tmp_path, annotations):
    assert "p.json: the file has no predictions" in score(cli, tmp_path, annotations, []).err


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('{"a.jpg": "a man answers the phone"}', False),
        ('{"question_id.jpg": ["a sign"]}', False),
        ("a.jpg#0\tquestion, answer, and a sign", False),
        ("image,caption,question_id\na.jpg,answer,1", False),
        ('[{"question_id": 1, "answer": "2", "caption": "a dog"}]', True),
        (json.dumps({"notes": "captions " * 999, "results": [{"question_id": 1, "answer": "2"}]}), True),
        ("Run #3\nQuestion_ID;Answer\n1;2", True),
        ('[{"id": 1, "answer": "2"}]', True),
    ],
    ids=lambda value: str(value)[:30],
)
def test_answers_are_told_from_captions_by_their_columns(tmp_path, text, expected):
    (tmp_path / "p.txt").write_text(text)
    assert vqa_results.holds_answers(tmp_path / "p.txt") == expected


def test_a_caption_is_scored_against_its_own_image_alone(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: None)  # No METEOR
    references = write_json(tmp_path / "r.json", {"cam1/7.jpg": "a man answers the phone"})

    def run(image):
        file = write_json(tmp_path / "p.json", {image: "a man answers the phone"})
        return cli("evaluate", f"--predictions={file}", f"--references={references}", "--json")

    assert run("cam1/7.jpg").rows[0]["rouge_l"] == 1
    assert "r.json has no captions for it" in run("cam2/7.jpg").err


def test_a_table_of_questions_may_mention_annotations(cli, tmp_path):
    row = {"image": "a.jpg", "question": "dogs", "count": 2, "annotations": []}
    assert score(cli, tmp_path, write_json(tmp_path / "r.json", [row]), [(1, "2")]).rows[0]["accuracy"] == 100


def test_the_official_evaluator_s_overall_score(cli, real_data):
    folder, references = real_data / "reference/vqa_accuracy", real_data / "formats/vqa/annotations_3000.json.gz"
    run = cli("evaluate", f"--predictions={folder / 'predictions.json'}", f"--references={references}", "--json")
    official = json.loads((folder / "official_scores.json").read_text())["accuracy"]["overall"]
    assert (run.rows[0]["vqa_questions"], round(run.rows[0]["vqa_accuracy"], 2)) == (966, official)
