import gzip
import json

import openpyxl
import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from tests.support.sample_files import write_json, write_vqa, zip_up
from tfcount import TfcountError, score_predictions
from tfcount.cli import output
from tfcount.formats import captions, counts, questions, vqa_results
from tfcount.formats.tables.columns import Columns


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


@pytest.mark.parametrize(
    ("count", "texts"),
    [
        (2, ["2,0", "2.0", "2.00", "Two.", " 2 ", "(2)", "2e0", "\N{FULLWIDTH DIGIT TWO}"]),
        (13, ["13,0", "thirteen", "Thirteen!"]),
        (21, ["twenty-one", "twenty one."]),
        (1000, ["1,000"]),
        (0, ["none", "0.0"]),
        (None, ["-2", "- 2", "-two", "-2.0", "2,5", ",2", "2.5", ">2", "2+", "2-3", "1/2", "1e99", "nan", ""]),
    ],
)
def test_a_predicted_count(count, texts):
    assert [counts.in_prediction(text) for text in texts] == [count] * len(texts)


@pytest.fixture
def table(tmp_path):
    (tmp_path / "r.csv").write_text("image,question,count\n-a.jpg,dogs,2\n-a.jpg,How many cats?,13\nb.jpg,dogs,0\n")
    return tmp_path / "r.csv"


def write_output(path, rows):
    keys = list(dict.fromkeys([*(key for row in rows for key in row), "error"]))
    with output.row_writer(path, Columns(keys, keys), "") as write:
        for row in rows:
            write(row)
    return path


@pytest.mark.parametrize("suffix", [".csv", ".jsonl"])
def test_what_count_writes_is_scored_asked_again_and_prepared(tmp_path, table, suffix):
    rows = [{"image": "b.jpg", "question": "dogs", "error": "b.jpg: damaged."}]
    rows += [{"image": "-a.jpg", "question": "how many cats", "count": 13, "boxes": [[1000.25] * 4] * 5000}]
    rows += [{"image": "-a.jpg", "question": "dogs", "count": 2}, {"image": "", "question": "", "error": "No row."}]
    scores = score_predictions(file := write_output(tmp_path / f"p{suffix}", rows), table)
    assert (scores["questions"], scores["unanswered"], round(scores["accuracy"])) == (3, 1, 67)
    assert [request.image for request in questions.read_requests(file)] == ["b.jpg", "-a.jpg", "-a.jpg", ""]
    assert [(one.image, one.count) for one in questions.read_questions(file)] == [("-a.jpg", 13), ("-a.jpg", 2)]


@seed(0)
@settings(deadline=None)
@given(st.lists(st.text("a'\"-=+@,;|é", min_size=1), min_size=2, max_size=2), st.sampled_from([".csv", ".jsonl"]))
def test_any_name_and_caption_come_back(tmp_path_factory, texts, suffix):
    row = {"image": f"{texts[0]}.jpg", "caption": texts[1]}
    (entry,) = captions.read_entries(write_output(tmp_path_factory.mktemp("rows") / f"p{suffix}", [row]))
    assert {"image": entry.image, "caption": entry.caption} == row


@pytest.mark.parametrize(
    "rows",
    [
        [("question_id", "answer"), (1, 2), (2, "13,0")],
        [("Image", "Question", "Count"), ("photos/-a.jpg", "dogs", 2.0), ("photos/-a.jpg", "How many cats?", 13)],
    ],
)
def test_predictions_in_a_workbook(tmp_path, table, rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(tmp_path / "p.xlsx")
    scores = score_predictions(tmp_path / "p.xlsx", table)
    assert (scores["questions"], scores["accuracy"]) == (2, 100)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image,count\nb.jpg,1", 'p.csv: .* but no "question"'),
        ("image,question\nb.jpg,dogs", 'p.csv, line 2: "count" is missing'),
        ("photo,number\nb.jpg,1", "p.csv: expected"),
        ("image,question,count\nb.jpg,cows,1", 'p.csv, line 2: .*r.csv has no question "cows" about b.jpg'),
        ("image,question,count\nb.jpg,dogs,1\nb.jpg,Dogs,2", "p.csv, line 3: a second, different answer"),
        ("image,question,count\nx/b.jpg,dogs,1\ny/b.jpg,dogs,1", "p.csv, line 3: both x/b.jpg and y/b.jpg fit"),
    ],
)
def test_a_fault_of_the_predictions_is_laid_to_them(tmp_path, table, text, message):
    (tmp_path / "p.csv").write_text(text)
    with pytest.raises(TfcountError, match=message):
        score_predictions(tmp_path / "p.csv", table)
