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
from tfcount.backbones import batches
from tfcount.counting import question_records
from tfcount.records.record_folder import RecordFolder

QUESTIONS = ["dogs", "red cats and dogs on the left", "Who is it?", "people without hats from Rome"]
PANORAMA = np.random.default_rng(0).integers(256, size=(60, 200, 3), dtype=np.uint8)


@pytest.fixture(scope="module")
def loaded(tiny_view_model):
    return tfcount.load(tiny_view_model)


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


def test_python_the_keras_model_and_the_export_agree(loaded, tiny_view_model, tmp_path):
    Image.fromarray(PANORAMA).save(file := tmp_path / "long.png")
    served = tf.saved_model.load(str(tfcount.export_model(tiny_view_model, tmp_path / "counter").path)).signatures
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


def test_each_view_is_encoded_once_and_reported(loaded, monkeypatch):
    shapes, progress, resize = [], [], batches.resize_array
    monkeypatch.setattr(batches, "resize_array", lambda view, size: shapes.append(view.shape) or resize(view, size))
    loaded.count(~PANORAMA, ["dogs", "cats"], zoom=2, on_progress=lambda *numbers: progress.append(numbers))
    assert len(shapes) == 5 and progress == [(1, 5), (2, 5), (3, 5), (4, 5)] * 2


def test_the_steps_replay_the_count(loaded, photos):
    result = loaded.count(photos / "0.png", "dogs")
    chosen = [np.argmax(chances) for chances in vars(result)["_steps"].chances()]
    assert chosen == [*range(result.count), loaded.model.config.view_regions] and result.count
    assert loaded.count(PANORAMA, "dogs and cats", zoom=4).draw_steps().height < 2000


def test_it_saves_and_fits_as_a_keras_model(tiny_view_model, tmp_path):
    counter = tfcount.load(tiny_view_model)
    regions = {name: np.repeat(values, 2, axis=0) for name, values in counter.regions(PANORAMA).items()}
    counter.model.compile(keras.optimizers.Adam(0.05))
    losses = counter.model.fit(
        (regions, tf.constant(["dogs", "cats"])), np.array([1, 1]), epochs=15, verbose=0
    ).history["loss"]
    counter.model.save(tmp_path / "c.keras")
    assert losses[-1] < losses[0] / 2
    assert tfcount.load(tmp_path / "c.keras").count(PANORAMA, "dogs") == counter.count(PANORAMA, "dogs")


def test_the_command_writes_the_range_and_each_kind(cli, tiny_view_model, photos, tmp_path):
    asked = ("count", photos / "0.png", "cats and dogs", f"--model={tiny_view_model}")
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


def test_another_kind_of_model_gives_no_range_and_takes_no_zoom(cli, tiny_model, photos):
    asked = ("count", photos / "0.png", "dogs", f"--model={tiny_model}", "--json")
    assert not {"confidence", "low", "high", "labels"} & cli(*asked, "--zoom=off").rows[0].keys()
    assert "in one view" in cli(*asked, "--zoom=2").err


def test_it_trains_on_points_boxes_counts_and_made_scenes(cli, tiny_view_config_file, photos, tiny_records, tmp_path):
    marks = [f"{n}.png;dogs;;{[[5 + 9 * k, 20] for k in range(n % 6)]}" for n in range(10)]
    (table := tmp_path / "points.csv").write_text(
        "\n".join(["image;question;count;points", *marks, "1.png;red cats;2;"])
    )
    prepare = (
        "prepare",
        "questions",
        f"--questions={table}",
        f"--images={photos}",
        f"--config={tiny_view_config_file}",
    )
    assert cli(*prepare, f"--output={tmp_path / 'points'}").status == 0
    assert cli(*prepare, f"--output={tmp_path / 'made'}", "--augment=crops:3,mosaics:3,blanks:1").status == 0
    stored = question_records.questions([RecordFolder.open(tmp_path / "points")])
    np.testing.assert_allclose(next(q.points for q in stored if q.image == "2.png"), [(5 / 62, 0.5), (14 / 62, 0.5)])

    folders, steps = [tiny_records, tmp_path / "points", tmp_path / "made"], {"max_steps": 40, "checkpoint_steps": 20}
    run = tfcount.train(tiny_view_config_file, train=folders, dev=folders, workdir=tmp_path / "run", overrides=steps)
    assert run.best["score"] > run.first["score"] + 10
    assert json.loads((run.model / "model.json").read_text())["format_version"] == 3


def test_evaluate_looks_as_closely_as_count_or_says_why_not(
    cli, loaded, tiny_view_model, tiny_view_config_file, tmp_path
):
    (folder := tmp_path / "photos").mkdir()
    Image.fromarray(PANORAMA).save(folder / "long.png")
    (table := tmp_path / "t.csv").write_text("image,question,count\nlong.png,dogs,100")
    data = tfcount.prepare(
        "questions", questions=table, images=folder, config=tiny_view_config_file, output=tmp_path / "r"
    ).path
    close, whole = (loaded.count(PANORAMA, "dogs", zoom=zoom) for zoom in ("auto", "off"))
    (scores,) = cli("evaluate", f"--model={tiny_view_model}", f"--data={data}", "--json").rows
    assert scores["absolute_error"] == scores["relative_error"] == 100 - close.count
    assert scores["calibration"]["median_width"] == close.high - close.low
    shutil.rmtree(folder)
    run = cli("evaluate", f"--model={tiny_view_model}", f"--data={data}")
    assert (
        f"Mean absolute error {100 - whole.count}.00" in run.out and "Could not look closer at 1 photograph" in run.err
    )
