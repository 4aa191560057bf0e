"""The command as a whole: in a process of its own, and from labels to a trained model."""

import json
import os
import subprocess
import sys

import pytest


def in_new_process(*arguments, python_flags=()):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("TF_")}
    command = [sys.executable, *python_flags, "-m", "tfcount", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=environment)


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["--help"], 0),
        *(([verb, "--help"], 0) for verb in ("count", "caption", "prepare", "train", "evaluate", "export")),
        ([], 2),
        (["cuont"], 2),
        (["train", "--config=counter"], 2),
        (["train", "--config=counter", "--train=a", "--workdir=b", "--config.sead=1"], 1),
        (["count", "missing.jpg", "dogs"], 1),
        (["caption", "missing.jpg"], 1),
        (["caption", "a.jpg", "--beam=0"], 2),
        (["evaluate", "--predictions=missing.json", "--references=missing.json"], 1),
    ],
)
def test_help_and_early_errors_do_not_wait_for_tensorflow(arguments, status):
    process = in_new_process(*arguments, python_flags=["-X", "importtime"])
    assert process.returncode == status
    assert "Traceback" not in process.stderr
    assert not any(line.endswith("| tensorflow") or " tensorflow." in line for line in process.stderr.splitlines())


def test_only_the_answer_is_printed(tiny_model, photos):
    process = in_new_process("count", photos / "0.png", "dogs", "--json", f"--model={tiny_model}")
    assert (process.returncode, process.stderr) == (0, "")
    assert {"image", "question", "subject", "count", "boxes", "scores", "capped"} <= set(json.loads(process.stdout))


def test_from_labels_to_a_trained_model(cli, photos, tiny_config_file, tiny_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    config = f"--config={tiny_config_file}"
    (tmp_path / "counts.csv").write_text("image,question,count\n1.png,dogs,1\n2.png,How many?,2\nlost.png,dogs,1\n")
    (tmp_path / "some.txt").write_text("1.png\n2.png\n4.png\n")

    boxes = cli(
        "prepare",
        "boxes",
        f"--annotations={photos}/instances.json",
        f"--images={photos}",
        "--split=some.txt",
        config,
        "--output=a,b",
    )
    assert boxes.out == "a,b: 6 questions about 3 images.\n"
    counts = cli("prepare", "questions", "--questions=counts.csv", "--features=a,b", config, "--output=counts")
    assert counts.out == "counts: 2 questions about 2 images.\n"
    assert "lost.png" in counts.err

    training = cli(
        "train",
        config,
        "--train=a,b",
        "--train=counts",
        "--workdir=run",
        f"--init_from={tiny_model}",
        "--config.max_steps",
        "3",
    )
    assert (training.status, "Step 3, dev" in training.err) == (0, True)
    assert "Left out 1 question with nothing to count" in training.err

    scores = cli("evaluate", "--model=run/model", f"--model={tiny_model}", "--data=counts", "--json").rows
    # Three small steps leave it counting to its limit of 4, and the unanswered question counts as 0.
    assert [(row["accuracy"], row["rmse"], row["unanswered"]) for row in scores] == [(0, 6.5**0.5, 1)] * 2
    assert "Boxes at IoU 0.5" in cli("evaluate", "--model=run", "--data=a,b").out
    assert cli("count", photos / "0.png", "dogs", "--model=run/model").out == "dog: at least 4\n"
