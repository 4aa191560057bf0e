"""Runs the commands of docs/guides/learn.md as they stand there, with a tiny counter and spots for cells."""

import re
import shlex

import openpyxl
import pytest

from tests.conftest import ROOT
from tests.support import spots
from tfcount.saving import model_folder

BLOCKS = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/guides/learn.md").read_text("utf-8"), re.DOTALL)
COMMANDS = [shlex.split(line) for block in BLOCKS for line in block.splitlines()]
INHERITED = ("backbone", "backbone_revision", "image_size", "num_regions", "view_regions", "units", "word_buckets")


@pytest.mark.slow
def test_the_whole_page(cli, many_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(model_folder.SHIPPED, "counter", many_model)
    labelled, new = spots.write(tmp_path / "smears", 15), spots.write(tmp_path / "new-smears", 5, seed=1)
    instances = (tmp_path / "smears/instances.json").read_text()
    (tmp_path / "smears.json").write_text(instances.replace("spot", "red blood cell"))
    rows = (f"{name},platelets,{len(boxes)}" for name, boxes in labelled.items())
    (tmp_path / "platelets.csv").write_text("\n".join(["image,question,count", *rows]))
    tiny = model_folder.ModelFolder.open("counter", model_folder.Config).config
    small = [f"--config.{key}={tiny[key]}" for key in (*INHERITED, "rival_classes")]
    printed = ""
    for program, *arguments in COMMANDS:
        run = cli(*arguments, *small * ("--config=lessons" in arguments))
        assert (program, run.status) == ("tfcount", 0), run.err
        printed += run.out
    assert re.findall(r'"(.*)": learned. Checked on 15', printed) == [
        "How many red blood cells are there?",
        "platelets",
    ]
    _, *rows = openpyxl.load_workbook("counts.xlsx").active.values
    assert [row[2] for row in rows] == list(map(len, new.values()))
    assert (
        len(list((tmp_path / "drawings").iterdir())) == 5 and (tmp_path / "runs/platelets/model/learned.json").exists()
    )
