import dataclasses
import shutil

import numpy as np
import pytest
import tensorflow as tf
from tfcount.export import samples

import tfcount
from tests.conftest import SCENES
from tests.export.conftest import strings
from tests.support.session_loader import Session
from tfcount.backbones import rounded
from tfcount.io import storage


def names(folder):
    return sorted(path.name for path in folder.iterdir() if path.name != ".lock")


@pytest.mark.slow
def test_the_next_version_joins_the_others_and_edited_configs_stay(
    cli, captioner_export, tiny_captioner, scenes, tmp_path
):
    shutil.copytree(captioner_export, tmp_path / "9")
    (tmp_path / "models.config").write_text("# Mine")
    run = cli("export", f"--model={tiny_captioner}", f"--output={tmp_path}", "--xla", "--beam=1")
    assert run.out == f"{tmp_path}/10: serving_default, from_regions\n"
    assert names(tmp_path) == ["10", "9", "batching.config", "models.config"]
    assert (tmp_path / "models.config").read_text() == "# Mine"
    images = strings([(scenes / f"{name}.png").read_bytes() for name in SCENES])
    captions = Session(tmp_path / "10").run("serving_default", {"image_bytes": images})["caption"]
    assert [caption.decode() for caption in captions] == list(SCENES.values())


@pytest.mark.slow
def test_an_export_that_disagrees_with_python_never_appears(cli, train_small, tmp_path, monkeypatch):
    right = samples.for_captioner

    def wrong(*arguments):
        return {name: dataclasses.replace(sample, answers=[b"a cow"]) for name, sample in right(*arguments).items()}

    monkeypatch.setattr(samples, "for_captioner", wrong)
    run = cli("export", f"--model={train_small('coco_transformer')}", f"--output={tmp_path}")
    assert (run.status, "the Python model [b'a cow']. Nothing was exported." in run.err, names(tmp_path)) == (
        1,
        True,
        [],
    )


@pytest.mark.slow
def test_a_model_on_proposals_has_one_signature_and_says_so(cli, train_small, tmp_path):
    run = cli("export", f"--model={train_small('coco_proposals')}", f"--output={tmp_path}")
    assert "from_regions is its only signature" in run.err
    assert {name for name in Session(tmp_path / "1").signatures if not name.startswith("__")} == {"from_regions"}


@pytest.mark.parametrize(
    "cause", ["holds something else", "serves a model for captioning", "another run", "--beam is not"]
)
def test_refusals_come_before_any_work(cli, tiny_model, captioner_export, tmp_path, cause):
    (tmp_path / "notes.txt").touch()
    (tmp_path / "busy").mkdir()
    outputs = {"holds something else": tmp_path, "serves a model for captioning": captioner_export.parent}
    with storage.exclusive(tmp_path / "busy/.lock", tmp_path):
        flags = ["--beam=2"] * cause.startswith("--")
        run = cli("export", f"--model={tiny_model}", f"--output={outputs.get(cause, tmp_path / 'busy')}", *flags)
    assert (run.status, cause in run.err, "Writing" in run.err) == (1, True, False)


@pytest.mark.slow
@pytest.mark.parametrize("precision", ["int8", None])
def test_an_export_rounds_if_it_is_told_to_and_only_then(subject_model, photos, tmp_path, monkeypatch, precision):
    model = tfcount.load(subject_model).model
    model.config.backbone_precision = "float32" if precision else "int8"
    model.save_folder(folder := tmp_path / "model")
    monkeypatch.setattr(rounded, "_LARGEST", 1)  # So coarse that the 8-bit answers are surely others
    exported = tfcount.export_model(folder, tmp_path / "served", **({"precision": precision} if precision else {}))
    inputs = {"image_bytes": strings([(photos / "0.png").read_bytes()]), "question": strings(["dogs"])}
    served = tf.saved_model.load(str(exported.path))
    boxes = served.signatures["serving_default"](**inputs)["boxes"][0]
    for own in ("int8", "float32"):
        expected = tfcount.load(folder, precision=own).count(photos / "0.png", "dogs").boxes
        assert np.allclose(boxes, expected, atol=0.05) == (own == (precision or "float32"))
