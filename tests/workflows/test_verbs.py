"""The verbs as Python functions."""

import json
import subprocess
import sys

import pytest

import tfcount
from tests.conftest import SCENES


@pytest.mark.slow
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
