"""The shipped kind of captioner in small: from boxes to outlines and an export."""

import json

import numpy as np
import pytest

import tfcount
from tests.conftest import BY_HEART
from tests.support import tiny_backbones
from tfcount import configuration
from tfcount.backbones import hardware, rounded
from tfcount.images.decode import read_image
from tfcount.images.photograph import Photograph
from tfcount.measures import box_matching
from tfcount.records.record_folder import RecordFolder
from tfcount.text.vocabulary import UNKNOWN

BALLS = {"green": [16, 10, 58, 50], "yellow": [32, 10, 74, 50]}


@pytest.fixture(scope="module")
def small(small_captioner, tmp_path_factory):
    backbone = tiny_backbones.write_siglip(tmp_path_factory.mktemp("tower"))
    changes = {"backbone": str(backbone), "pretrained": True, "map_cells": 2, "region_units": 16, "box_units": 16}
    return small_captioner | changes


@pytest.fixture(scope="module")
def run(small, scenes, tmp_path_factory):
    path = tmp_path_factory.mktemp("siglip")
    sizes = {colour: read_image(scenes / f"{colour}.png").shape for colour in BALLS}
    instances = {
        "images": [{"id": c, "file_name": f"{c}.png", "width": s[1], "height": s[0]} for c, s in sizes.items()],
        "annotations": [{"image_id": c, "category_id": 1, "bbox": [*box[:2], 42, 40]} for c, box in BALLS.items()],
        "categories": [{"id": 1, "name": "sports ball"}],
    }
    (path / "instances.json").write_text(json.dumps(instances))
    inputs = {"captions": scenes / "captions.csv", "annotations": path / "instances.json", "images": scenes}
    records = tfcount.prepare("captions", config="captioner", overrides=small, output=path / "records", **inputs).path
    tfcount.train("captioner", overrides=small | BY_HEART, train=records, dev=records, workdir=path / "run")
    return path


def test_a_word_outlines_its_object_more_finely_than_the_grid(run, scenes):
    captioner = tfcount.load(run / "run")
    for colour, box in BALLS.items():
        ball = captioner.caption(scenes / f"{colour}.png").words[-1]
        assert ball.word == "ball" and box_matching.matches([ball.box], [box]) == 1
        np.testing.assert_allclose(ball.box, box, atol=5)


def test_records_with_boxes_are_scored_by_chair(run):
    (scores,) = tfcount.evaluate(run / "run", data=run / "records")
    assert (scores["images_with_boxes"], scores["chair_s"]) == (2, 0) and scores["cider"] > 5


def test_a_word_that_is_redirected_is_not_written(run, scenes):
    captioner = tfcount.load(run / "run")
    ensemble, words = captioner._ensemble, captioner.model.head.vocabulary
    encodings, redirects = ensemble.encode(Photograph.read(scenes / "green.png")), np.arange(len(words), dtype=np.int32)
    green, yellow, ball = words.encode(["green", "yellow", "ball"])
    assert ensemble.search(encodings, None, redirects=redirects)["caption"] == b"a green ball"
    redirects[[green, ball]] = yellow, UNKNOWN
    written = ensemble.search(encodings, None, redirects=redirects)["caption"].numpy()[0]
    assert written.startswith(b"a yellow") and b"ball" not in written


@pytest.mark.slow
def test_its_precision_follows_the_machine_or_the_flag(cli, run, small, scenes, tmp_path, monkeypatch):
    def score(*flags):
        return cli("caption", scenes / "red.png", f"--model={run / 'run'}", "--json", *flags).rows[0]["score"]

    exact = score()
    monkeypatch.setenv("TFCOUNT_PRECISION", "int8")
    monkeypatch.setattr(rounded, "_LARGEST", 3)  # So coarse that it surely shows
    assert score() != exact == score("--precision=float32")
    inputs = {"captions": scenes / "captions.csv", "images": scenes, "output": tmp_path / "records"}
    assert RecordFolder.open(tfcount.prepare("captions", config="captioner", overrides=small, **inputs).path).features[
        "int8"
    ]


def test_a_folder_gives_the_same_captions_in_batches(cli, run, scenes, monkeypatch):
    monkeypatch.setattr(hardware, "batch_size", lambda: 3)
    captioner = tfcount.load(run / "run")
    rows = cli("caption", scenes, f"--model={run / 'run'}", "--json").rows
    assert len(rows) == 4 and rows == [{"image": r["image"], **captioner.caption(r["image"]).to_dict()} for r in rows]


@pytest.mark.slow
def test_it_exports(run, tmp_path):
    """An export is loaded again, and each signature compared with the model, before it is kept."""
    assert (tfcount.export_model(run / "run", tmp_path / "served").path / "saved_model.pb").exists()


@pytest.mark.slow
def test_it_goes_on_with_self_critical_training(run, small, tmp_path):
    options = {"train": run / "records", "dev": run / "records", "init_from": run / "run", "overrides": small}
    assert tfcount.train("captioner_self_critical", workdir=tmp_path, **options).best["score"] > 5


def test_a_user_s_config_can_start_from_the_shipped_model():
    mine = configuration.load({"task": "captioning", "learning_rate": 1e-4})
    assert mine.inherited(mine) == mine.inherited(configuration.load("captioner"))


def test_averaged_maps_do_not_serve_a_model_on_the_whole_map(run, small):
    wanted = configuration.load("captioner", small | {"map_cells": 0}).features()
    assert "map_cells=2" in RecordFolder.open(run / "records").mismatch(wanted)
