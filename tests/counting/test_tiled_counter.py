"""The shipped kind of counter, in small, through every verb."""

import csv
import json
import shutil

import keras
import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

import tfcount
from tfcount import configuration
from tfcount.backbones import batches
from tfcount.configuration.schema import Config
from tfcount.counting.data import question_records
from tfcount.counting.tiled.task import TiledTask, _batch
from tfcount.records.record_folder import RecordFolder
from tfcount.saving.model_folder import ModelFolder
from tfcount.training.task import Inputs

QUESTIONS = ["dogs", "red cats and dogs on the left", "Who is it?", "people without hats from Rome"]
PANORAMA = np.random.default_rng(0).integers(256, size=(60, 200, 3), dtype=np.uint8)


@pytest.fixture(scope="module")
def loaded(many_model):
    return tfcount.load(many_model)


def assert_agrees(outputs, row, result, scale=1.0):
    own = {name: np.asarray(values)[row] for name, values in outputs.items()}
    assert [own[name] for name in ("count", "low", "high", "capped")] == [
        result.count,
        result.low,
        result.high,
        result.capped,
    ]
    assert own["confidence"] == pytest.approx(result.confidence, abs=1e-3) and own["ignored"].decode() == result.ignored
    assert [label.decode() for label in own["labels"] if label] == result.labels
    np.testing.assert_allclose(own["boxes"][: result.count] * scale, result.boxes, atol=0.05)
    assert not own["boxes"][result.count :].any()


@pytest.mark.slow
def test_python_the_keras_model_and_the_export_agree(loaded, many_model, tmp_path):
    Image.fromarray(PANORAMA).save(file := tmp_path / "long.png")
    served = tf.saved_model.load(str(tfcount.export_model(many_model, tmp_path / "counter").path)).signatures
    many = served["many_questions"](
        image_bytes=tf.constant([b"", file.read_bytes()]), questions=tf.constant([QUESTIONS] * 2)
    )
    whole = loaded.model.predict((np.stack([PANORAMA] * 4), tf.constant(QUESTIONS)), batch_size=2, verbose=0)
    for row in (0, 1, 3):
        result = loaded.count(file, QUESTIONS[row])
        assert result.count > loaded.count(file, QUESTIONS[row], zoom="off").count
        assert_agrees(many, (1, row), result)
        assert_agrees(whole, row, result, (200, 60, 200, 60))
    assert many["count"][0].numpy().tolist() == [-1] * 4 and many["count"][1, 2] == whole["count"][2] == -1
    assert many["boxes"].shape[2] == max(20, np.max(many["count"]))


def test_each_tile_is_encoded_once_and_reported(loaded, monkeypatch):
    shapes, progress, resize = [], [], batches.resize_array
    monkeypatch.setattr(batches, "resize_array", lambda view, size: shapes.append(view.shape) or resize(view, size))
    loaded.count(~PANORAMA, ["dogs", "cats"], zoom=2, on_progress=lambda *numbers: progress.append(numbers))
    assert len(shapes) == 5 and progress == [(1, 5), (2, 5), (3, 5), (4, 5)] * 2


def test_the_steps_show_the_distribution_that_the_confidence_is_from(loaded, photos):
    result = loaded.count(photos / "0.png", "dogs")
    chances = [vars(result)["_steps"].after(step)[1] for step in range(loaded.model.config.view_regions + 1)]
    assert result.count and sum(chances) == pytest.approx(1, abs=1e-4)
    assert chances[result.count] == pytest.approx(result.confidence, abs=1e-4)
    tiled = loaded.count(PANORAMA, "dogs and cats", zoom=4)
    assert vars(tiled)["_steps"].after(1)[1] is None and tiled.draw_steps().height < 2000


def test_fit_and_train_have_one_loss_which_takes_boxes(many_model, many_config_file, photos, tiny_records, tmp_path):
    config = configuration.load(many_config_file, {"dropout": 0, "word_dropout": 0, "num_regions": 12, "share_many": 0})
    start = ModelFolder.open(many_model, Config)
    task = TiledTask(Inputs(config, [RecordFolder.open(tiny_records)], [RecordFolder.open(tiny_records)], start))
    task.fill_cache(tmp_path)
    pool, counter = task.train["few"], tfcount.load(many_model)
    row = np.flatnonzero((pool.column("image") == 2) & (pool.column("count") == 2))[:1]
    batch = {f"few/{name}": tf.constant(own) for name, own in _batch(pool, row, task._train_images).items()}
    trained = task.losses(batch)

    inputs = counter.regions(photos / "2.png"), tf.constant(["dogs"])
    boxes = np.array([[(0, 5, 12, 15), (20, 5, 32, 15), (0, 0, 0, 0)]], np.float32) / np.float32([62, 40, 62, 40])
    outputs = task.model(inputs, for_loss=True)
    with_boxes, alone = (task.model.compute_loss(y=y, y_pred=outputs) for y in ({"count": [2], "boxes": boxes}, [2]))
    assert float(with_boxes) == pytest.approx(float(trained["loss"][0]), rel=0.01)
    assert trained["box_loss"][0] > 0.1 and abs(with_boxes - alone) > 0.1


@pytest.mark.slow
def test_the_backbone_is_tuned_on_request_and_every_stored_form_keeps_it(many_model, tiny_records, tmp_path):
    counter, pixels = tfcount.load(many_model), PANORAMA[None, :, :60]
    before, backbone = counter.regions(pixels[0])["features"], counter.model.backbone
    assert not backbone.trainable_weights and not backbone.tuned_weights()
    backbone.trainable = True
    counter.model.compile(keras.optimizers.Adam(0.01))
    labels = {"count": np.array([1]), "boxes": np.float32([[[0.1, 0.1, 0.4, 0.4]]])}
    assert np.isfinite(
        counter.model.fit((pixels, tf.constant(["dogs"])), labels, epochs=2, verbose=0).history["loss"]
    ).all()
    backbone.trainable = False
    after = counter.regions(pixels[0])["features"]
    assert np.isfinite(after).all() and np.abs(after - before).max() > 0.05
    counter.model.save(tmp_path / "tuned.keras")
    counter.model.save_folder(tmp_path / "tuned")
    for name in ("tuned.keras", "tuned"):
        np.testing.assert_array_equal(tfcount.load(tmp_path / name).regions(pixels[0])["features"], after)
    with pytest.raises(tfcount.TfcountError, match="its backbone was tuned"):
        tfcount.evaluate(tmp_path / "tuned", data=tiny_records)


@pytest.mark.slow
def test_it_saves_and_fits_as_a_keras_model(many_model, tmp_path):
    counter = tfcount.load(many_model)
    regions = {name: np.repeat(values, 2, axis=0) for name, values in counter.regions(PANORAMA).items()}
    counter.model.compile(keras.optimizers.Adam(0.05))
    losses = counter.model.fit(
        (regions, tf.constant(["dogs", "cats"])), np.array([1, 1]), epochs=15, verbose=0
    ).history["loss"]
    counter.model.save(tmp_path / "c.keras")
    assert losses[-1] < losses[0] / 2
    assert tfcount.load(tmp_path / "c.keras").count(PANORAMA, "dogs") == counter.count(PANORAMA, "dogs")


def test_the_command_writes_the_range_and_each_kind(cli, many_model, photos, tmp_path):
    asked = ("count", photos / "0.png", "cats and dogs", f"--model={many_model}")
    run = cli(*asked, "hoeveel honden", "dogs from Rome", f"--output={tmp_path / 'o.csv'}", f"--draw={tmp_path}")
    row, *_ = csv.DictReader((tmp_path / "o.csv").read_text("utf-8-sig").splitlines())
    cats, dogs = map(json.loads(row["labels"]).count, ("cat", "dog"))
    assert run.out.splitlines()[0].endswith(f"[cat {cats}, dog {dogs}]") and cats + dogs == int(row["count"]) > 0
    assert int(row["low"]) <= int(row["count"]) <= int(row["high"]) and 0 <= float(row["confidence"]) <= 1
    assert "does not look like English" in run.err and 'Ignored "from rome"' in run.err
    cli(*asked, f"--output={tmp_path / 'o.json'}")
    assert (
        sorted(box["category_id"] for box in json.loads((tmp_path / "o.json").read_text())) == [17] * cats + [18] * dogs
    )


@pytest.mark.parametrize("zoom", ["0", "17", "2.5", "closer"])
def test_a_wrong_zoom_is_explained(cli, loaded, zoom):
    run = cli("count", "a.png", "dogs", f"--zoom={zoom}")
    assert run.status == 2 and "--zoom must be auto, off, or a whole number" in run.err
    with pytest.raises(ValueError, match="zoom must be"):
        loaded.count(PANORAMA, "dogs", zoom=zoom)


def test_another_kind_of_model_gives_no_range_and_takes_no_zoom(cli, subject_model, photos):
    asked = ("count", photos / "0.png", "dogs", f"--model={subject_model}", "--json")
    assert not {"confidence", "low", "high", "labels"} & cli(*asked, "--zoom=off").rows[0].keys()
    assert "sees a photograph whole" in cli(*asked, "--zoom=2").err


@pytest.mark.slow
def test_it_trains_on_points_boxes_counts_and_made_scenes(cli, many_config_file, photos, tiny_records, tmp_path):
    marks = [f"{n}.png;dogs;;{[[5 + 9 * k, 20] for k in range(n % 6)]}" for n in range(10)]
    (table := tmp_path / "points.csv").write_text(
        "\n".join(["image;question;count;points", *marks, "1.png;red cats;2;"])
    )
    prepare = (
        "prepare",
        "questions",
        f"--questions={table}",
        f"--images={photos}",
        f"--config={many_config_file}",
    )
    assert cli(*prepare, f"--output={tmp_path / 'points'}").status == 0
    assert cli(*prepare, f"--output={tmp_path / 'made'}", "--augment=crops:3,mosaics:3,blanks:1").status == 0
    stored = question_records.questions([RecordFolder.open(tmp_path / "points")])
    np.testing.assert_allclose(next(q.points for q in stored if q.image == "2.png"), [(5 / 62, 0.5), (14 / 62, 0.5)])

    folders, steps = [tiny_records, tmp_path / "points", tmp_path / "made"], {"max_steps": 40, "checkpoint_steps": 20}
    run = tfcount.train(many_config_file, train=folders, dev=folders, workdir=tmp_path / "run", overrides=steps)
    assert run.best["score"] > run.first["score"] + 10
    assert json.loads((run.model / "model.json").read_text())["kind"] == "counter"


def test_evaluate_looks_as_closely_as_count_or_says_why_not(cli, loaded, many_model, many_config_file, tmp_path):
    (folder := tmp_path / "photos").mkdir()
    Image.fromarray(PANORAMA).save(folder / "long.png")
    (table := tmp_path / "t.csv").write_text("image,question,count\nlong.png,dogs,100")
    data = tfcount.prepare(
        "questions", questions=table, images=folder, config=many_config_file, output=tmp_path / "r"
    ).path
    close, whole = (loaded.count(PANORAMA, "dogs", zoom=zoom) for zoom in ("auto", "off"))
    (scores,) = cli("evaluate", f"--model={many_model}", f"--data={data}", "--json").rows
    assert scores["absolute_error"] == scores["relative_error"] == 100 - close.count
    assert scores["calibration"]["median_width"] == close.high - close.low
    shutil.rmtree(folder)
    run = cli("evaluate", f"--model={many_model}", f"--data={data}")
    assert (run.status, run.out) == (1, "") and "needs tiles of it" in run.err
    run = cli("evaluate", f"--model={many_model}", f"--data={data}", f"--data={data}", "--zoom=off")
    assert run.out.count(f"Mean absolute error {100 - whole.count}.00") == 2
