"""The benchmark that runs the captioning paper's experiments."""

import json
import re
import subprocess
import sys

import pytest
from PIL import Image

from benchmarks.papers.captioning_paper import design, tables
from benchmarks.papers.captioning_paper.scores import Result
from tests.conftest import ROOT, SCENES
from tfcount import configuration


def test_runs_differ_only_in_what_they_compare():
    configs = {name: run.load(60, {}).to_dict() for name, run in design.RUNS.items()}

    def differing(first, second):
        return {key for key, value in configs[first].items() if configs[second][key] != value}

    ablation = [name for _, name, _ in tables.ABLATION]
    assert list(map(differing, ablation, ablation[1:])) == [
        {"word_region"},
        {"region_state"},
        {"feedback"},
        {"feedback"},
    ]
    assert differing("grid", "proposals") == differing("grid", "transformer") == {"regions"}
    assert differing("baseline_longer", "baseline_fine_tuned") == {"backbone_learning_rate"}
    assert differing("grid_longer", "grid_self_critical") == {"objective", "baseline", "temperature"}
    inherited = set((captioner := configuration.load("captioner")).inherited(captioner))
    assert not any(differing(name, run.start) & inherited for name, run in design.RUNS.items() if run.start)


def test_a_gain_is_paired_by_image():
    references = [[" ".join(f"{letter}{image}" for letter in "abcd")] for image in range(40)]
    # A caption that equals its one reference scores 1,000 here, and one that shares no word 0.
    half, more = (
        Result([[r[0] if i < right else "no" for i, r in enumerate(references)]], references) for right in (20, 24)
    )
    assert (half.cider[0], more.cider[0]) == pytest.approx((500, 600))
    assert half.cider[2] > more.cider[0]
    gain, low, high = more.gain_on(half)
    assert gain == pytest.approx(100) and 0 < low < 100 < high <= 225
    assert half.gain_on(half) == (0, 0, 0)


@pytest.mark.slow
def test_one_command_writes_everything_and_a_second_trains_nothing(scenes, small_captioner, tmp_path):
    captions = {
        "images": [{"id": index, "file_name": f"{name}.png"} for index, name in enumerate(SCENES)],
        "annotations": [{"image_id": index, "caption": text} for index, text in enumerate(SCENES.values())],
    }
    for split in ("train", "dev"):
        (tmp_path / f"captions_{split}.json").write_text(json.dumps(captions))
    values = {key: small_captioner[key] for key in ("backbone", "units", "min_word_count", "max_words")}
    values |= {"image_size": 56, "batch_size": 2}
    command = [sys.executable, "-m", "benchmarks.papers.captioning_paper", tmp_path, scenes, work := tmp_path / "work"]
    command += ["--steps=2", "--seeds=1", "--second_stages", *(f"--set={key}={value}" for key, value in values.items())]

    subprocess.run(command, cwd=ROOT, check=True)
    text, checkpoints = (work / "tables.md").read_text("utf-8"), list(work.glob("runs/*/checkpoints/*"))
    assert re.search(r"\| The full model \| [\d.]+ \| .+ \| \+3.8 \|", text)
    assert "Regions at test time" in (work / "regions.svg").read_text("utf-8")
    assert Image.open(work / "attention.jpg").width == 1000
    assert len(checkpoints) == len(design.RUNS)

    times = [file.stat().st_mtime_ns for file in checkpoints]
    (work / "trials/grid_0.json").unlink()
    subprocess.run(command, cwd=ROOT, check=True)
    assert (work / "tables.md").read_text("utf-8") == text
    assert [file.stat().st_mtime_ns for file in checkpoints] == times
