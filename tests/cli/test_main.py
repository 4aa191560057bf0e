"""The command as a whole: in a process of its own, and from labels to a trained model."""

import json
import pstats
import subprocess
import sys

import numpy as np
import pytest
import safetensors.numpy

from tests.support.processes import in_new_process, last_checkpoint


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

    start, trained = safetensors.numpy.load_file(tiny_model / "weights.safetensors"), last_checkpoint(tmp_path / "run")
    assert trained["optimizer/iterations"] == 3
    assert np.abs(trained["head/encode_region/dense0/kernel"] - start["head/encode_region/dense0/kernel"]).max() > 1e-5

    scores = cli("evaluate", "--model=run/model", f"--model={tiny_model}", "--data=counts", "--json").rows
    # The starting model counts to its limit of 4, and the unanswered question counts as 0.
    assert (scores[1]["accuracy"], scores[1]["rmse"]) == (0, 6.5**0.5) and scores[0]["rmse"] <= scores[1]["rmse"]
    assert [row["unanswered"] for row in scores] == [1, 1]
    assert "Boxes at IoU 0.5" in cli("evaluate", "--model=run", "--data=a,b").out
    assert cli("count", photos / "0.png", "dogs", "--model=run/model").out.startswith("dog: ")


@pytest.mark.parametrize("verb", ["count", "caption", "prepare", "train", "evaluate", "export"])
def test_each_verb_is_an_absl_binary(verb):
    command = [sys.executable, "-m", f"tfcount.cli.{verb}", "--helpfull"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert f"Usage: tfcount {verb}" in printed and "--verbosity" in printed and "--[no]pdb_post_mortem" in printed


def test_absl_s_own_flags_work(tmp_path):
    assert in_new_process("count", "missing.jpg", "dogs", "--only_check_args").returncode == 0
    assert "Traceback" in in_new_process("train", "--config=none", "--train=a", "--workdir=b", "--verbosity=1").stderr
    in_new_process("count", "missing.jpg", "dogs", f"--profile_file={tmp_path}/profile")
    assert "_answers" in pstats.Stats(f"{tmp_path}/profile").get_stats_profile().func_profiles
