"""The benchmark that runs the captioning paper's experiments."""

import re
import shutil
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
    inherited = set(configuration.load("captioner").inherited())
    assert not any(differing(name, run.start) & inherited for name, run in design.RUNS.items() if run.start)


def test_a_gain_is_paired_by_image():
    references = [[" ".join(f"{letter}{image}" for letter in "abcd")] for image in range(40)]
    # A caption that equals its one reference scores 1,000 here, and one that shares no word 0.
    half, more = (
        Result([r[0] if i < right else "no" for i, r in enumerate(references)], references) for right in (20, 24)
    )
    assert (half.cider[0], more.cider[0]) == pytest.approx((500, 600))
    assert half.cider[2] > more.cider[0]
    gain, low, high = more.gain_on(half)
    assert gain == pytest.approx(100) and 0 < low < 100 < high <= 225
    assert half.gain_on(half) == (0, 0, 0)


@pytest.mark.slow
def test_one_command_writes_everything_and_a_second_trains_nothing(scenes, small_captioner, tmp_path):
    shutil.copytree(scenes, (flickr8k := tmp_path / "flickr8k") / "images")
    (flickr8k / "Flickr8k.token.txt").write_text("".join(f"{name}.png#0\t{text}\n" for name, text in SCENES.items()))
    for split in ("train", "dev"):
        (flickr8k / f"Flickr_8k.{split}Images.txt").write_text("".join(f"{name}.png\n" for name in SCENES))
    values = {key: small_captioner[key] for key in ("backbone", "pretrained", "units", "min_word_count", "max_words")}
    values |= {"image_size": 56, "batch_size": 2}
    command = [
        sys.executable,
        "-m",
        "benchmarks.papers.captioning_paper",
        flickr8k,
        work := tmp_path / "work",
        "--steps=2",
    ]
    command += [f"--set={key}={value}" for key, value in values.items()]

    subprocess.run(command, cwd=ROOT, check=True)
    text, checkpoints = (work / "tables.md").read_text("utf-8"), list(work.glob("runs/*/checkpoints/*"))
    assert re.search(r"\| The full model \| [\d.]+ \| .+ \| 87.4 \| \+8.5 \|", text)
    assert "Regions at test time" in (work / "regions.svg").read_text("utf-8")
    assert Image.open(work / "attention.jpg").width == 1000
    assert len(checkpoints) == len(design.RUNS)

    times = [file.stat().st_mtime_ns for file in checkpoints]
    (work / "captions/grid.json").unlink()
    subprocess.run(command, cwd=ROOT, check=True)
    assert (work / "tables.md").read_text("utf-8") == text
    assert [file.stat().st_mtime_ns for file in checkpoints] == times
