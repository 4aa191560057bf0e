"""The benchmark that runs the counting paper's table."""

import json
import re
import shutil
import subprocess
import sys

import pytest
from PIL import Image

from benchmarks.papers.counting_paper import design
from benchmarks.papers.counting_paper.scores import Result
from tests.conftest import ROOT


@pytest.mark.parametrize("suffix", ["", "_on_subjects", "_no_grounding"])
def test_heads_differ_only_in_the_paper_s_widths(suffix):
    softcount, updown, irlc = (design.MODELS[head + suffix].load(60, {}) for head in design.HEADS)
    assert {key for key in softcount if softcount[key] != updown[key]} == {"head"}
    assert {key for key in softcount if softcount[key] != irlc[key]} == {"head", "units"}
    assert irlc.units == 4 * softcount.units


def test_gains_are_paired_and_averaged_over_seeds():
    def seed(right, grounding):
        return {"rows": [(str(i), 1, int(i < right)) for i in range(40)], "grounding_by_category": grounding}

    worse = Result([seed(20, {"dog": 0.2, "cat": 0.5, "cow": 0.9})])
    better = Result([seed(22, {"dog": 0.3, "cat": 0.8}), seed(26, {"dog": 0.5})])
    gain, low, high = better.gain_on(worse)
    assert gain == pytest.approx(10) and 0 < low < 10 < high < 20
    assert better.grounding_gain_on(worse) == pytest.approx((0.25, 0.2, 0.3))
    assert worse.gain_on(worse) == (0, 0, 0)


@pytest.mark.slow
def test_one_command_writes_everything_and_a_second_trains_nothing(photos, tiny_backbone, tmp_path):
    rows = [{"image": f"{i}.png", "question": "How many dogs are there?", "count": i % 3} for i in range(10)]
    for split in ("train", "dev"):
        (tmp_path / f"questions_{split}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    (tmp_path / "phrases_train.jsonl").write_text(json.dumps({"image": "1.png", "phrase": "dog", "box": [0, 0, 1, 1]}))
    shutil.copy(photos / "instances.json", tmp_path / "instances_dev.json")
    (tmp_path / "glove.txt").write_text("many 1 0\ndog 0 1\n")
    values = {"backbone": tiny_backbone, "image_size": 48, "num_regions": 8, "max_count": 4, "batch_size": 4}
    command = [sys.executable, "-m", "benchmarks.papers.counting_paper", tmp_path, photos, work := tmp_path / "work"]
    command += ["--steps=2", "--seeds=1", f"--word_vectors={tmp_path / 'glove.txt'}"]
    command += [
        *(f"--set={key}={value}" for key, value in values.items()),
        "--models",
        "guess1",
        "softcount_on_subjects",
    ]

    subprocess.run(command, cwd=ROOT, check=True)
    text, checkpoints = (work / "tables.md").read_text("utf-8"), list(work.glob("runs/soft*/checkpoints/*"))
    assert re.search(r"\| Guess1 \| 30.0 ", text)  # Three of the ten photographs have one dog.
    assert "| Objects | 9 |" in text
    assert Image.open(work / "counted.jpg").size == (400, 1800)

    times = [file.stat().st_mtime_ns for file in checkpoints]
    next(work.glob("results/soft*_dev.json")).unlink()
    subprocess.run(command, cwd=ROOT, check=True)
    assert (work / "tables.md").read_text("utf-8") == text
    assert checkpoints and [file.stat().st_mtime_ns for file in checkpoints] == times
