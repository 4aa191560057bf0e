"""Counting from examples, with a small matcher, on pictures that it was not trained on."""

import json
import shutil

import numpy as np
import pytest

import tfcount
from tests.support import discs, tiny_backbones
from tfcount.counting.tiled.matching import seeds
from tfcount.errors import QuestionError

IMAGE, BOXES = discs.picture({"red": 13, "white": 7}, seed=100)


@pytest.fixture(scope="module")
def matching(matching_model):
    return tfcount.load(matching_model)


@pytest.fixture
def folder(tmp_path):
    IMAGE.save(tmp_path / "a.png")
    discs.picture({"red": 4, "white": 9}, seed=101)[0].save(tmp_path / "b.png")
    return tmp_path


def cells(boxes):
    return sorted((np.reshape(boxes, (-1, 2, 2)).mean(axis=1) // 36).tolist())


def flags(name, boxes):
    return [f"--{name}={','.join(map(str, box))}" for box in boxes]


@pytest.mark.parametrize("colour", BOXES)
def test_it_counts_what_the_examples_show(matching, colour):
    result = matching.count(IMAGE, examples=BOXES[colour][:2])
    assert cells(result.boxes) == cells(BOXES[colour])
    assert result.low <= len(BOXES[colour]) <= result.high
    assert (result.subject, set(result.labels)) == ("object", {"object"})
    in_fractions = np.divide(BOXES[colour][:2], IMAGE.size * 2)
    assert matching.count(IMAGE, "buttons", examples=in_fractions).boxes == result.boxes


def test_an_example_is_counted_and_a_counter_example_is_not(matching):
    blank = [0, 0, 3, 3]
    result = matching.count(IMAGE, examples=[*BOXES["red"][:3], blank, blank], counter_examples=BOXES["red"][-1:])
    assert result.boxes.count(blank) == 1
    assert cells(BOXES["red"][-1:])[0] not in cells(result.boxes)


def test_examples_serve_another_photograph_at_another_resolution(matching):
    other, boxes = discs.picture({"red": 4, "white": 9}, seed=101, step=72)
    result = matching.count(other, examples=BOXES["white"][:3], examples_from=IMAGE)
    assert cells(np.divide(result.boxes, 2)) == cells(np.divide(boxes["white"], 2))


def test_nothing_outside_a_zone_is_counted_or_encoded(matching):
    wide, boxes = discs.picture({"red": 60}, seed=5, cells=(30, 6))
    inside, totals = [box for box in boxes["red"] if box[2] < 180], []
    result = matching.count(
        wide, examples=inside[:2], zone=[[0, 0], [180, 216]], on_progress=lambda _, n: totals.append(n)
    )
    assert cells(result.boxes) == cells(inside) and max(totals) <= 4
    assert (
        result.draw().tobytes() != matching.count(wide, examples=inside[:2], zone=[[0, 0], [181, 216]]).draw().tobytes()
    )


def test_a_zone_serves_a_model_without_a_matcher_and_examples_do_not(many_model):
    counter, corners = tfcount.load(many_model), [[0, 0], [288, 0], [0, 216]]
    centres = np.reshape(counter.count(IMAGE, "dogs", zone=corners).boxes, (-1, 2, 2)).mean(axis=1) / IMAGE.size
    assert 0 < len(centres) < counter.count(IMAGE, "dogs").count and centres.sum(axis=1).max() < 1
    with pytest.raises(QuestionError, match="takes no examples"):
        counter.count(IMAGE, examples=BOXES["red"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Give a question, or examples"),
        ({"examples": [[280, 10, 320, 30]]}, "280,10,320,30 lies outside the photograph, of 288x216"),
        ({"question": "cats and dogs", "examples": [[1, 1, 9, 9]]}, "lists several"),
    ],
)
def test_python_names_what_is_wrong(matching, options, message):
    with pytest.raises(QuestionError, match=message):
        matching.count(IMAGE, **options)


@pytest.mark.parametrize(("logit", "count"), [(0, 13), (-11, 0)])
def test_by_name_it_matches_the_detector_s_seeds_if_the_name_fits(matching_model, tmp_path, monkeypatch, logit, count):
    model = shutil.copytree(matching_model, tmp_path / "model")
    description = json.loads((model / "model.json").read_text())
    description["matcher"]["config"]["name_backbone"] = str(tiny_backbones.write_name_check(tmp_path, logit))
    description["matcher"]["rule"] |= {
        "least_twins": 0,
        "twins_of_few": 0,
        "sure_confidence": 1,
        "sure_seed": 1,
        "kept_score": 1,
    }
    (model / "model.json").write_text(json.dumps(description))
    find = seeds.find  # The tiny detector sees nothing, so it is given seeds.
    monkeypatch.setattr(seeds, "find", lambda *own: find(*own)._replace(boxes=np.float32(BOXES["red"][:2]), score=1.0))
    assert tfcount.load(model).count(IMAGE, "buttons").count == count


def test_one_set_of_examples_serves_a_folder(cli, matching_model, folder):
    arguments = ["count", folder, f"--model={matching_model}", "--json", *flags("example", BOXES["red"][:2])]
    assert "--examples_from" in cli(*arguments).err
    assert [row["count"] for row in cli(*arguments, f"--examples_from={folder / 'a.png'}").rows] == [13, 4]


def test_a_bad_box_is_refused_before_a_model_is_read(cli, folder):
    run = cli("count", folder / "a.png", "--example=280,10,320,30", "--model=none")
    assert run.status == 1 and f"280,10,320,30 lies outside {folder / 'a.png'}, of 288x216" in run.err
    run = cli("count", folder / "a.png", "--example=30,10,20,40", "--model=none")
    assert run.status == 2 and "30,10,20,40 has no area" in run.err


def test_a_table_is_counted_and_evaluated_with_its_examples_but_not_trained_on(cli, matching_model, folder):
    left = sum(box[2] < 144 for box in BOXES["red"])
    rows = [
        {"image": "a.png", "examples": BOXES["white"][:2], "count": 7},
        {"image": "a.png", "examples": BOXES["red"][:2], "zone": [[0, 0], [0.5, 1]], "count": left},
        {"image": "b.png", "examples": BOXES["red"][:2], "examples_from": "a.png", "count": 4},
    ]
    (table := folder / "table.jsonl").write_text("\n".join(map(json.dumps, rows)))
    counted = cli("count", f"--questions={table}", f"--images={folder}", f"--model={matching_model}", "--json")
    assert [row["count"] for row in counted.rows] == [7, left, 4]
    config = json.loads((matching_model / "model.json").read_text())["config"]
    records = tfcount.prepare("questions", config=config, questions=table, images=folder, output=folder / "r").path
    assert tfcount.evaluate(matching_model, data=records)[0]["accuracy"] == 100
    with pytest.raises(tfcount.TfcountError, match="would teach a model wrongly"):
        tfcount.train(config, train=records, workdir=folder / "run")


def test_a_keras_file_keeps_the_matcher(matching, tmp_path):
    matching.model.save(tmp_path / "model.keras")
    results = [
        own.count(IMAGE, examples=BOXES["red"][:1]) for own in (matching, tfcount.load(tmp_path / "model.keras"))
    ]
    assert results[0] == results[1]


@pytest.mark.slow
@pytest.mark.parametrize("labels", ["true_boxes", "points"])
def test_learn_teaches_the_matcher_a_name(matching_model, tmp_path, labels):
    rows = []
    for index in range(6):
        image, boxes = discs.picture({"red": 12 + 2 * index, "white": 14 - index}, seed=index)
        image.save(tmp_path / f"{index}.png")
        marks = boxes["red"] if labels == "true_boxes" else np.reshape(boxes["red"], (-1, 2, 2)).mean(axis=1).tolist()
        rows.append({"image": f"{index}.png", "question": "berries", labels: marks})
    (table := tmp_path / "labels.jsonl").write_text("\n".join(map(json.dumps, rows)))
    quick = {"max_steps": 2, "checkpoint_steps": 2, "folds": 2, "xla": False}
    options = {"images": tmp_path, "questions": table, "init_from": matching_model, "overrides": quick}
    (report,) = tfcount.learn(**options, output=tmp_path / "taught").subjects
    assert report.is_kept and report.after["relative_error"] < 10
    taught = tfcount.load(tmp_path / "taught")
    assert cells(taught.count(IMAGE, "berries").boxes) == cells(BOXES["red"])
    assert taught.count(IMAGE, "dogs") == tfcount.load(matching_model).count(IMAGE, "dogs")
    denser = taught.count(discs.picture({"red": 44}, seed=9)[0], "berries")
    assert denser.low <= 44 < denser.high
