"""The verbs as Python functions."""

import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import tfcount
from tests.conftest import SCENES
from tfcount.configuration import kinds


def test_a_fourth_kind_of_model_needs_only_its_folder_and_a_row(cli, tmp_path, monkeypatch):
    row = kinds.Kind("counting", "tests.support.fourth_kind", "CellCounter", ("counter",), "cells")
    monkeypatch.setattr(kinds, "KINDS", [*kinds.KINDS, row])
    monkeypatch.chdir(tmp_path)
    for lit in range(5):  # The first `lit` of four cells are white.
        cells = (np.arange(4) < lit).reshape(2, 2).astype(np.uint8) * 255
        Image.fromarray(np.kron(cells, np.ones((20, 20), np.uint8))).save(f"{lit}.png")
    (tmp_path / "counts.csv").write_text("image,question,count\n" + "".join(f"{n}.png,lamps,{n}\n" for n in range(5)))
    config = {"cells": 2, "image_size": 40, "max_steps": 150, "learning_rate": 0.1, "xla": False}

    records = tfcount.prepare("questions", questions="counts.csv", images=".", config=config, output="records")
    trained = tfcount.train(config, train=records.path, workdir="run")
    assert [scores["accuracy"] for scores in tfcount.evaluate(trained.model, data=records.path)] == [100]
    assert cli("count", "3.png", "lamps", "--model=run").out == "lamp: 3\n"
    assert "serving_default" in tfcount.export_model(trained.model, "served").signatures
    tfcount.load("run").model.save("cells.keras")
    assert tfcount.load("cells.keras").count("2.png", "lamps").count == 2


def test_each_function_gives_what_its_verb_does(cli, photos, tiny_config_file, tiny_records, tmp_path):
    inputs = {"annotations": photos / "instances.json", "features": tiny_records}
    prepared = tfcount.prepare("boxes", config=tiny_config_file, output=tmp_path / "a", **inputs)
    flags = [f"--{name}={value}" for name, value in {**inputs, "config": tiny_config_file}.items()]
    assert cli("prepare", "boxes", *flags, f"--output={tmp_path}/b").status == 0
    assert (prepared.num_images, prepared.num_labels, prepared.skipped) == (10, 20, [])
    assert (prepared.path / "manifest.json").read_text() == (tmp_path / "b/manifest.json").read_text()

    trained = tfcount.train(tiny_config_file, train=prepared.path, workdir=tmp_path / "run", overrides={"max_steps": 2})
    assert (trained.step, trained.model) == (2, tmp_path / "run/model")
    printed = cli("evaluate", f"--model={trained.model}", f"--data={prepared.path}", "--json").rows
    assert json.loads(json.dumps(tfcount.evaluate(trained.model, data=prepared.path))) == printed


def test_captions_are_scored_from_python(tiny_captioner, scene_records, scenes, tmp_path):
    (scores,) = tfcount.evaluate(tiny_captioner, data=scene_records, write_predictions=tmp_path / "written.json")
    assert sorted(row["caption"] for row in json.loads((tmp_path / "written.json").read_text())) == sorted(
        SCENES.values()
    )
    again = tfcount.score_predictions(tmp_path / "written.json", scenes / "captions.csv")
    assert again["rouge_l"] == scores["rouge_l"] == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tfcount.prepare("box", config="counter", output="o"), "name one source"),
        (lambda: tfcount.prepare("boxes", config="counter", output="o", annotations="a"), "either --images or"),
        (lambda: tfcount.train("counter", train=[], workdir="w"), "give --train"),
        (lambda: tfcount.train({"unit": 3}, train="a", workdir="w"), "Did you mean units"),
        (lambda: tfcount.evaluate(data="d", report="gs://bucket/r.html"), "takes a local path"),
        (lambda: tfcount.export_model("captioner", "o", max_count=3), "not for captioner"),
    ],
)
def test_wrong_arguments_are_named(call, message):
    with pytest.raises(tfcount.TfcountError, match=message):
        call()


def test_a_library_call_leaves_the_process_s_settings_alone():
    code = """
import os, tfcount
try:
    tfcount.evaluate(data="missing")
except tfcount.TfcountError:
    print(os.environ.get("TF_CPP_MIN_LOG_LEVEL") != "3", __import__("gc").get_freeze_count())
"""
    process = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, env={})
    assert process.stdout.split() == ["True", "0"], process.stderr
