"""Runs the commands of docs/tutorial.md as they stand there, with a tiny counter and ten images for COCO."""

import csv
import json
import re
import runpy
import shlex
import shutil

import numpy as np
import pytest
import safetensors.numpy

from tests.conftest import ROOT
from tests.support.processes import last_checkpoint

BLOCKS = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text("utf-8"), re.DOTALL)
COMMANDS = [shlex.split(line) for block in BLOCKS for line in block.replace("\\\n", " ").splitlines()]
# Image i has i % 3 accessories, and a dog. Image 8's are a crowd.
COUNTS = {f"{index}.png": index % 3 for index in range(10) if index != 8}


@pytest.fixture
def run(cli, photos, tiny_config_file, tiny_model, tmp_path, monkeypatch):
    instances = json.loads((photos / "instances.json").read_text())
    instances["categories"] = [
        {"id": key, "name": name, "supercategory": group}
        for key, name, group in ((1, "dog", "animal"), (2, "tie", "accessory"), (3, "umbrella", "accessory"))
    ]
    for index, annotation in enumerate(instances["annotations"]):
        annotation |= {"category_id": 2 + index % 2, "iscrowd": int(annotation["image_id"] == 8)}
    instances["annotations"] += [{"image_id": index, "category_id": 1, "bbox": [1, 1, 9, 9]} for index in range(10)]
    (tmp_path / "coco/annotations").mkdir(parents=True)
    for split in ("train2014", "val2014"):
        (tmp_path / f"coco/annotations/instances_{split}.json").write_text(json.dumps(instances))
    for folder in ("coco/train2014", "coco/val2014", "photos"):
        shutil.copytree(photos, tmp_path / folder)
    monkeypatch.chdir(tmp_path)

    def in_small(argument):
        flag, _, value = argument.partition("=")
        return f"{flag}={tiny_config_file if flag == '--config' else tiny_model}" if value == "counter" else argument

    def run_command(program, *arguments):
        if program == "python":
            runpy.run_path(str(ROOT / arguments[0]))["main"](*arguments[1:])
            return ""
        result = cli(*map(in_small, arguments))
        assert (program, result.status) == ("tfcount", 0), result.err
        return result.out

    return run_command


def read_counts(name):
    with open(name, encoding="utf-8-sig") as file:
        return {row["image"]: int(row["count"]) for row in csv.DictReader(file)}


def test_the_labels_count_the_group_and_leave_out_crowds(run, tmp_path):
    run(*COMMANDS[0])
    assert read_counts("mine.csv") == COUNTS
    boxes = json.loads((tmp_path / "mine.json").read_text())["annotations"]
    assert [f"{box['image_id']}.png" for box in boxes] == [name for name in COUNTS for _ in range(COUNTS[name])]


@pytest.mark.slow
def test_the_whole_page(run, tiny_model, tmp_path):
    printed = "".join(run(*command) for command in COMMANDS)
    assert "records/counts: 9 questions about 9 images." in printed
    assert re.search(r": the starting model\. Dev: .*\nruns/counts/model: the best model, .* Dev: ", printed)
    # The tiny model always counts to its limit of 4, and a few steps do not change that.
    rmse = (sum((4 - count) ** 2 for count in COUNTS.values()) / len(COUNTS)) ** 0.5
    assert re.findall(r"^  all +(\d+) +\S+ +(\S+)$", printed, re.MULTILINE) == [("9", f"{rmse:.2f}")] * 2
    start, trained = (
        safetensors.numpy.load_file(tiny_model / "weights.safetensors"),
        last_checkpoint(tmp_path / "runs/counts"),
    )
    assert np.abs(trained["head/irlc/to_logit/kernel"] - start["head/irlc/to_logit/kernel"]).max() > 1e-4
    assert read_counts("accessories.csv") == {f"photos/{index}.png": 4 for index in range(10)}
    assert len(list((tmp_path / "drawings").iterdir())) == 10
    assert re.search(r"runs/boxes/model: the best model, .* Dev: .*accuracy_(boxes|absent)", printed)
