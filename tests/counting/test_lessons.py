"""`learn`, and the counters that it makes, on a tiny backbone."""

import json
import types

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import tfcount
from tests.conftest import ROOT
from tests.counting.test_tiled_counter import assert_agrees
from tests.support import spots
from tfcount.counting.lesson_reports import LessonReport
from tfcount.counting.tiled import lesson_index, taught_models
from tfcount.counting.tiled.adapters import classes, residuals
from tfcount.formats.boxes.box_classes import question_about
from tfcount.formats.examples import Question
from tfcount.saving import model_folder
from tfcount.text import whole_question

QUICK = {"max_steps": 60, "checkpoint_steps": 60, "xla": False, "folds": 3}


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spots")
    return folder, spots.write(folder / "train", 15), spots.write(folder / "new", 10, seed=1)


@pytest.fixture(scope="module")
def learned(pictures, many_model):
    train = pictures[0] / "train"
    inputs = {"images": train, "annotations": train / "instances.json", "init_from": many_model}
    told = []
    done = tfcount.learn(
        **inputs, output=pictures[0] / "model", overrides=QUICK, on_progress=lambda *own: told.append(own)
    )
    stages, shares = zip(*told, strict=True)
    assert list(dict.fromkeys(stages)) == ["Preparing", "Encoding tiles", "Training"]
    assert list(shares) == sorted(shares) and shares[-1] == pytest.approx(1)
    return done


@pytest.fixture(scope="module")
def taught(learned):
    return tfcount.load(learned.model)


def key_of(question):
    return lesson_index.keys(tf.constant([whole_question.understand(question)["reading"]]))[0].numpy()[0]


def error_on_new(counter, pictures, question="How many spots are there?"):
    new = pictures[2].items()
    return np.mean([abs(counter.count(pictures[0] / "new" / name, question).count - len(own)) for name, own in new])


def test_it_learns_one_subject_and_leaves_the_others_exactly(learned, taught, pictures, many_model):
    (report,), start = learned.subjects, tfcount.load(many_model)
    assert (report.subject, report.photographs, report.is_kept) == ("spot", 15, True)
    assert report.after["absolute_error"] < 0.5 < 1 < report.guess["absolute_error"]
    counted = [start.count(pictures[0] / "train" / name, "spots").count - len(own) for name, own in pictures[1].items()]
    assert report.before["absolute_error"] == pytest.approx(np.abs(counted).mean())
    assert error_on_new(taught, pictures, "count the spots") < 0.5 < error_on_new(start, pictures)
    others, image = ["dogs", "red cats on the left"], pictures[0] / "new/4.png"
    assert taught.count(image, others) == start.count(image, others)
    (lesson,) = json.loads((learned.model / "model.json").read_text())["lessons"]
    assert lesson["question"] == "How many spots are there?" and "key" not in lesson


def test_a_lesson_serves_places_and_lists(taught, pictures):
    whole, left, right, listed = taught.count(
        pictures[0] / "new/4.png", ["spots", "spots on the left", "spots on the right", "spots and dogs"]
    )
    # A count is the rounded sum of its boxes' chances, so a half may take in one doubtful box that the whole did not.
    assert sum(box not in whole.boxes for box in left.boxes + right.boxes) <= 1
    assert abs(left.count + right.count - whole.count) <= 1 < whole.count
    assert all(x0 + x1 < spots.SIDE for x0, _, x1, _ in left.boxes) and "spot" in listed.labels


def test_another_kind_of_photograph_gets_the_head_s_answer_with_less_confidence(learned, pictures, many_model):
    counter, image = tfcount.load(learned.model), pictures[0] / "new/4.png"
    scenes = counter.model.stored_weights()["lessons/scenes"]
    scenes.assign(-scenes)
    result, usual = counter.count(image, "spots"), tfcount.load(many_model).count(image, "spots")
    assert result.boxes == usual.boxes and result.confidence == pytest.approx(0.45 * usual.confidence, abs=1e-3)


def test_a_lesson_on_another_survey_stays_beside_a_new_one_and_each_answers_for_its_own(taught, pictures, tmp_path):
    ((lesson, weights),), key = taught_models.lessons_besides(taught.model, {}).of_adapters, key_of("spots").decode()
    scenes = weights["scenes"]
    staying = (taught_models.lessons_besides(taught.model, {key: own}).of_adapters for own in (scenes, -scenes))
    assert list(map(len, staying)) == [0, 1]
    other = lesson, {name: -own if name == "scenes" else 0 * own for name, own in weights.items()}
    both = taught_models.Lessons([other, (lesson, weights)], [])
    model_folder.save(taught_models.with_lessons(taught.model, taught.model.config, both, None), tmp_path / "both")
    counter = tfcount.load(tmp_path / "both")
    assert counter.count(pictures[0] / "new/4.png", "spots") == taught.count(pictures[0] / "new/4.png", "spots")


@pytest.mark.slow
def test_the_export_and_the_keras_file_have_the_lessons(learned, taught, pictures, tmp_path, monkeypatch):
    monkeypatch.setattr("tfcount.workflows.export.check", lambda *arguments: None)  # This test is a closer one.
    file, questions = pictures[0] / "new/4.png", ["spots", "dogs", "spots on the left"]
    served = tf.saved_model.load(str(tfcount.export_model(learned.model, tmp_path / "spots").path)).signatures
    outputs = served["many_questions"](image_bytes=tf.constant([file.read_bytes()]), questions=tf.constant([questions]))
    for row, result in enumerate(taught.count(file, questions)):
        assert_agrees(outputs, (0, row), result)
    taught.model.save(tmp_path / "spots.keras")
    assert tfcount.load(tmp_path / "spots.keras").count(file, "spots") == taught.count(file, "spots")


@pytest.mark.slow
def test_it_goes_on_from_a_taught_model_with_points_in_parts_and_with_counts(learned, taught, pictures, tmp_path):
    rows = []
    for name, boxes in pictures[1].items():
        centres = [[(x0 + x1) / 2, (y0 + y1) / 2] for x0, y0, x1, y1 in boxes]
        rows += [{"image": name, "question": "blots", "points": centres}]
        rows += [{"image": name, "question": "dots", "count": len(boxes)}]
    (table := tmp_path / "labels.json").write_text(json.dumps(rows))
    inputs = {"images": pictures[0] / "train", "questions": table, "init_from": learned.model}
    done = tfcount.learn(**inputs, output=tmp_path / "more", zoom=2, overrides=QUICK)
    counter, views, image = tfcount.load(done.model), [], pictures[0] / "new/4.png"
    assert [(one.subject, one.is_kept, one.has_marks) for one in done.subjects] == [("blot", 1, 1), ("dot", 1, 0)]
    assert counter.count(image, "spots") == taught.count(image, "spots")
    counter.count(image, "blots", on_progress=lambda *numbers: views.append(numbers))
    assert views[-1] == (4, 5) and counter.count(image, "blots", zoom="off").confidence < 0.5


@pytest.mark.slow
def test_a_lesson_that_counts_worse_is_reported_and_not_kept(learned, taught, pictures, tmp_path):
    inputs = {"images": pictures[0] / "train", "annotations": pictures[0] / "train/instances.json"}
    hardly = QUICK | {"max_steps": 1, "learning_rate": 1e-5}
    done = tfcount.learn(**inputs, init_from=learned.model, output=tmp_path / "same", overrides=hardly)
    (report,) = done.subjects
    assert not report.is_kept and report.after["absolute_error"] > report.before["absolute_error"]
    assert report.before == learned.subjects[0].after and len(report.held_out) == 15
    assert (done.model / "weights.safetensors").read_bytes() == (learned.model / "weights.safetensors").read_bytes()


@pytest.mark.parametrize(
    ("rows", "flags", "message"),
    [
        (["0.png,spots,1", "1.png,spots,2"], [], 'at least 3 photographs, and one that shows it. "spot" has 2'),
        ([f"{n}.png,spots and dogs,1" for n in range(4)], [], "nothing to learn from 1 question with a list"),
        (["0.png,spots,many"], [], 'labels.csv, line 2: "count" must be a whole number'),
        (
            ["0.png,spots,1"],
            [f"--init_from={ROOT}/tests/compatibility/8306b38/models/subject"],
            "only a model of the same kind as `counter`",
        ),
        (["0.png,spots,1"], ["--output=."], "holds something else"),
        (["0.png,spots,1"], ["--annotations=a.json"], "either --annotations or --questions"),
    ],
)
def test_a_refusal_names_its_cause(cli, pictures, many_model, tmp_path, monkeypatch, rows, flags, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "labels.csv").write_text("\n".join(["image,question,count", *rows]))
    inputs = f"--images={pictures[0]}/train", "--questions=labels.csv", f"--init_from={many_model}"
    run = cli("learn", *inputs, "--output=model", *flags)
    assert run.status and message in run.err and not (tmp_path / "model").exists()


@pytest.mark.slow
def test_a_lesson_follows_its_question_when_the_parser_changes(learned, pictures, monkeypatch):
    loosely = lesson_index._loosely
    monkeypatch.setattr(lesson_index, "_loosely", lambda words: tf.strings.upper(loosely(words)))
    assert error_on_new(tfcount.load(learned.model), pictures) < 0.5


def test_fit_is_refused_under_lessons(taught):
    with pytest.raises(tfcount.TfcountError, match="Fit first"):
        taught.model.fit()


def test_a_config_without_lessons_cannot_drop_them(cli, learned, many_config_file, tiny_records, tmp_path):
    flags = f"--config={many_config_file}", f"--train={tiny_records}", f"--workdir={tmp_path}"
    assert "Use --config=lessons" in cli("train", *flags, f"--init_from={learned.model}").err


@pytest.mark.parametrize("name", ["class_0", "Type A", "D00", "with_mask", "short", "hard-hat", "RBC", "larva", "苹果"])
def test_a_class_is_found_by_its_name(name):
    assert key_of(question_about(name)) == key_of(name)


def test_lessons_are_told_apart_by_meaning_and_not_by_spelling():
    alike = [("larvas", "larvae"), ("hard-hats", "hard hats"), ("men wearing a hat", "count the men wearing hats")]
    assert all(key_of(first) == key_of(second) for first, second in alike)
    distinct = ["cells", "How many cells are ripe?", "red cells", "type a", "type b", "with mask", "without mask"]
    distinct += ["cell rbc", "cell wbc", "grade a egg", "grade b egg"]
    assert len(set(map(key_of, distinct))) == len(distinct)


def test_the_report_has_figures_worked_out_by_hand():
    questions, folds = [Question("", "", count) for count in (2, 4, 10)], np.arange(3)
    report = LessonReport.of("egg", 3, questions, np.array([2, 4, 7]), np.array([1, 4, 8]), folds, "abc")
    assert report.before == pytest.approx({"absolute_error": 1, "relative_error": 10, "accuracy": 200 / 3})
    assert report.guess["absolute_error"] == pytest.approx((5 + 2 + 7) / 3)  # The others' medians are 7, 6 and 3.
    assert not report.is_kept and "left as it was" in str(report) and "Checked on 3 photographs" in str(report)


@given(st.lists(st.floats(-9, 9), min_size=1, max_size=30), st.floats(0.6, 4))
def test_a_tile_s_count_and_confidence_are_those_of_a_normal_distribution(margins, deviation):
    chances = special.expit(margins)
    normal = stats.norm(chances.sum(), deviation * np.sqrt((chances * (1.05 - chances)).sum() + 0.05))
    seen = residuals.decode({"margins": tf.constant([margins]), "boxes": tf.zeros((1, len(margins), 4))}, deviation)
    seen = types.SimpleNamespace(**{name: values[0] for name, values in seen.items()})
    count = int(seen.count)
    assert abs(count - chances.sum()) < 0.501 and seen.low <= count <= seen.high
    assert float(seen.confidence) == pytest.approx(
        normal.cdf(count + 0.5) - normal.cdf(count - 0.5) * (count > 0), abs=1e-3
    )
    assert normal.cdf(int(seen.high) + 0.5) - normal.cdf(int(seen.low) - 0.5) * (int(seen.low) > 0) > 0.899


@pytest.mark.parametrize(
    ("count", "side", "pixels", "zoom"), [(20, 0.15, 600, 1), (20, 0.04, 600, 3), (400, 0, 900, 3), (400, 0, 200, 2)]
)
def test_a_lesson_looks_closer_at_small_or_many_objects(count, side, pixels, zoom):
    question = Question("a.jpg", "eggs", count, boxes=((0, 0, side, side),) * count if side else None)
    assert classes.ClassExamples("", "", "", [classes.Labelled((0, 0), (pixels, pixels), question, "")]).zoom() == zoom
