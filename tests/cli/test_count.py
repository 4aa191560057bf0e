import csv
import json
import shutil
from pathlib import Path

import pytest
from PIL import Image
from tqdm import tqdm


@pytest.fixture
def count(cli, tiny_model):
    return lambda *arguments: cli("count", *arguments, f"--model={tiny_model}")


def test_it_prints_the_subject_warns_of_what_it_ignored_and_draws(count, photos, tmp_path):
    run = count(photos / "0.png", "How many dogs are from Rome?", "--max_count=2", f"--draw={tmp_path}/new/out.png")
    assert (run.status, run.out) == (0, "dog: at least 2\n")
    assert run.err == 'warning: Ignored "from rome": the count does not depend on these words.\n'
    with Image.open(tmp_path / "new/out.png") as drawing:
        assert drawing.width == 60


def test_a_folder_goes_on_past_a_bad_file_and_answers_as_single_runs_do(count, photos, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/1.jpg").touch()
    for name in ("0.png", "5.png"):
        shutil.copy(photos / name, tmp_path / "in")
    run = count(
        tmp_path / "in", "dogs", "cats, big", "--json", f"--draw={tmp_path}/drawn", f"--output={tmp_path}/a.jsonl"
    )
    assert run.status == 1
    assert [(Path(row["image"]).name, row.get("count")) for row in run.rows[::2]] == [
        ("0.png", 4),
        ("1.jpg", None),
        ("5.png", 4),
    ]
    assert run.rows[2]["error"].endswith("1.jpg: the file is empty.")
    assert run.rows[-1] == count(tmp_path / "in/5.png", "cats, big", "--json").rows[0]
    assert (tmp_path / "a.jsonl").read_text() == run.out
    assert {path.name for path in (tmp_path / "drawn").iterdir()} == {
        f"{image}--{question}.png" for image in "05" for question in ("dogs", "cats-big")
    }


def test_a_table_gives_a_row_for_each_row_and_text_stays_text(count, photos, tmp_path):
    rows = [{"image": "0.png", "question": "=dogs"}, {"image": "1.png"}, {"image": "1.png", "question": "Who is it?"}]
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, rows)))
    run = count(f"--questions={tmp_path}/in.jsonl", f"--images={photos}", f"--output={tmp_path}/out.csv")
    with open(tmp_path / "out.csv", encoding="utf-8-sig") as file:
        first, second, third = csv.DictReader(file)
    assert (run.status, first["question"], first["count"], len(json.loads(first["boxes"]))) == (1, "'=dogs", "4", 4)
    assert second["error"].endswith('in.jsonl, line 2: "question" is missing or empty.')
    assert 'line 3: "Who is it?": The question does not ask for a count' in third["error"]


@pytest.mark.parametrize("question", ["", "What colour is the bus?"])
def test_a_question_that_asks_for_no_count_needs_no_backbone_to_be_refused(count, photos, question):
    run = count(photos / "0.png", question, "--backbone_dir=missing")
    assert (run.status, run.out, run.err.count("\n")) == (1, "", 1)
    assert "How many dogs are there?" in run.err


def test_a_mistyped_command_leaves_earlier_results_alone(count, photos, tmp_path):
    count(photos / "0.png", "dogs", f"--output={tmp_path}/out.jsonl")
    before = (tmp_path / "out.jsonl").read_text()
    assert "is left as it was" in count(photos / "typo", "dogs", f"--output={tmp_path}/out.jsonl").err
    assert (tmp_path / "out.jsonl").read_text() == before != ""


def test_a_second_run_does_not_count_the_drawings(count, photos, tmp_path):
    shutil.copy(photos / "0.png", tmp_path)
    first, second = (count(tmp_path, "dogs", f"--draw={tmp_path}/drawn") for _ in range(2))
    assert (second.status, second.out) == (0, first.out)


def test_an_input_is_never_written_over(count, photos):
    before = (photos / "0.png").read_bytes()
    assert "one of the inputs" in count(photos / "0.png", "dogs", f"--draw={photos}/../{photos.name}/0.png").err
    assert (photos / "0.png").read_bytes() == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["0.png"], "give an image and a question"),
        (["0.png", "How", "many", "dogs?"], 'in quotes: "How many dogs?"'),
        (["0.png", "1.png", "dogs"], "1.png is a file, not a question"),
        (["0.png", "dogs", "out.png"], "out.png is a file, not a question"),
        (["0.png", "dogs", "--max_count=0"], "max_count"),
        (["0.png", "dogs", "--drow=a.png"], "Did you mean: draw"),
        (["0.png", "dogs", "--draw=a.pdf"], "--draw takes"),
        (["0.png", "dogs", "--output=a.xls"], ".xlsx, .csv or .jsonl"),
        (["--questions=a.csv"], "both --questions and --images"),
    ],
)
def test_usage_errors(count, photos, monkeypatch, arguments, message):
    monkeypatch.chdir(photos)
    run = count(*arguments)
    assert (run.status, run.out, run.err.count("\n")) == (2, "", 1)
    assert message in run.err


@pytest.mark.slow
def test_a_terminal_sees_a_folder_s_progress(count, photos, monkeypatch):
    class AtOnce(tqdm):
        def __init__(self, **options):
            super().__init__(**options | {"delay": 0, "mininterval": 0})

    monkeypatch.setattr("tfcount.cli.answer_loop.tqdm", AtOnce)
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    run = count(photos, "dogs")
    assert all(f"{done}/10" in run.err for done in range(11))
    assert run.out.splitlines() == [f"{photos}/{index}.png: dog: at least 4" for index in range(10)]
