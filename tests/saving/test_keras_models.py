"""Whole models as Keras models: `save`, `load_model` in a new process, `export`, and `fit`."""

import functools
import json
import subprocess
import sys
import zipfile

import h5py
import keras
import numpy as np
import pytest
import tensorflow as tf

import tfcount
from tests.support.generated_scenes import TINY
from tfcount import configuration
from tfcount.counting.paper.model import PaperCounter
from tfcount.layers import IRLC
from tfcount.losses import IRLCLoss
from tfcount.metrics import CountAccuracy, CountRMSE

PIXELS = np.random.default_rng(0).integers(256, size=(3, 50, 70, 3), dtype=np.uint8)
QUESTIONS = ["How many dogs?", "What is this?", "cats"]
WORDS = ["<end>", "<unknown>", "how", "many", "dogs", "cats"]
_LOAD_AND_ANSWER = """
import json, sys
import keras, numpy as np, tensorflow as tf
import tfcount.models
pixels, questions = np.load(sys.argv[1]), tf.constant(json.loads(sys.argv[2]))
for file in sys.argv[3:]:
    model = keras.saving.load_model(file)
    outputs = model((pixels, questions) if isinstance(model, tfcount.models.Counter) else pixels)
    np.savez(file + ".npz", **{name: np.array(values.numpy().tolist()) for name, values in outputs.items()})
"""


def question_counter(head, features, **changes):
    keras.utils.set_random_seed(0)
    return PaperCounter(configuration.load(f"howmany_{head}", TINY | changes), WORDS, features)


@pytest.fixture(scope="module")
def models(subject_model, tiny_captioner, tiny_backbone):
    """Each has weights that it would not get by being built again."""
    changes = {"backbone": str(tiny_backbone), "image_size": 48, "num_regions": 5, "proposal_classes": ["dog"]}
    regions = {
        "regions": "owlvit",
        "width": json.loads((tiny_backbone / "config.json").read_text())["projection_dim"] + 1,
    }
    found = {"question": question_counter("irlc", regions, **changes)}
    found["question"].head.count.stop_logit.assign(-100)
    found |= {"subject": tfcount.load(subject_model).model, "captioner": tfcount.load(tiny_captioner).model}
    found["tuned"] = tfcount.load(tiny_captioner).model
    found["tuned"].tuned_backbone = True
    for weight in found["tuned"].pretrained.encoder.weights:
        weight.assign(weight * 0.5)
    return found


def inputs_of(model):
    return (PIXELS, tf.constant(QUESTIONS)) if isinstance(model, tfcount.models.Counter) else PIXELS


def assert_same(found, expected):
    assert set(found) == set(expected)
    for name, values in expected.items():
        one, other = (np.array(np.asarray(v).tolist()) for v in (found[name], values))
        compare = (
            functools.partial(np.testing.assert_allclose, atol=1e-4)
            if one.dtype.kind == "f"
            else np.testing.assert_equal
        )
        compare(one, other, err_msg=name)


def test_each_kind_loads_in_a_new_process_with_the_same_answers(models, tmp_path):
    expected = {name: model(inputs_of(model)) for name, model in models.items()}
    assert min(np.max(expected[name]["count"]) for name in ("subject", "question")) > 0
    assert not np.allclose(expected["tuned"]["score"], expected["captioner"]["score"])
    for name, model in models.items():
        model.save(tmp_path / f"{name}.keras")
    np.save(tmp_path / "pixels.npy", PIXELS)
    files = [f"{name}.keras" for name in models]
    command = [sys.executable, "-W", "error::UserWarning", "-c", _LOAD_AND_ANSWER, "pixels.npy", json.dumps(QUESTIONS)]
    subprocess.run([*command, *files], cwd=tmp_path, check=True)
    for name in models:
        assert_same(np.load(tmp_path / f"{name}.keras.npz"), expected[name])


@pytest.mark.parametrize("name", [pytest.param("subject", marks=pytest.mark.slow), "question", "captioner"])
def test_each_kind_exports_without_having_been_called(name, models, tmp_path):
    models[name].save(tmp_path / "model.keras")
    tfcount.load(tmp_path / "model.keras").model.export(tmp_path / "export", verbose=False)
    inputs, exported = inputs_of(models[name]), tf.saved_model.load(tmp_path / "export")
    assert_same(exported.serve(inputs), models[name](inputs))


def test_only_the_head_is_trainable_at_first_and_no_file_holds_the_backbone(models, tmp_path):
    for name in ("subject", "question", "captioner"):
        model = models[name]
        assert {id(weight) for weight in model.trainable_weights} <= set(map(id, model.stored_weights().values()))
        model.save(tmp_path / "model.keras")
        with zipfile.ZipFile(tmp_path / "model.keras") as archive, h5py.File(archive.open("model.weights.h5")) as file:
            sizes = []
            file.visititems(lambda _, item, sizes=sizes: sizes.append(getattr(item, "size", 0)))
        assert sum(sizes) == sum(np.size(weight) for weight in model.stored_weights().values())


def test_a_model_on_feature_files_takes_padded_regions_in_its_export(tmp_path):
    model = question_counter("softcount", {"regions": "files", "width": 2})
    model.head.count.to_logit.bias.assign([20.0])  # It counts every region.
    regions = {"features": np.ones((3, 4, 2), "f"), "boxes": np.tile(np.float32([0, 0, 1, 1]), (3, 4, 1))}
    regions["region_mask"] = np.arange(4) < np.array([[2], [4], [3]])
    model.export(tmp_path, verbose=False)
    exported = tf.saved_model.load(tmp_path)
    assert exported.serve((regions, QUESTIONS))["count"].numpy().tolist() == [2, -1, 3]


@pytest.mark.slow
def test_fit_teaches_the_head_and_every_stored_form_keeps_it(subject_model, tmp_path):
    keras.utils.set_random_seed(0)
    counter, counts, questions = tfcount.load(subject_model), np.array([4, 4, 4]), tf.constant(["dogs", "cats", "dogs"])
    model = counter.model
    model.head.count.stop_logit.assign(3)
    model.compile(keras.optimizers.Adam(0.02), metrics=["accuracy", "rmse", "mae"])
    before = model.evaluate((PIXELS, questions), counts, return_dict=True, verbose=0)
    assert (before["accuracy"], before["rmse"], before["mae"]) == (0, 4, 4)  # It counts nothing.

    regions = tf.nest.map_structure(lambda *parts: np.concatenate(parts), *map(counter.regions, PIXELS))
    history = model.fit((regions, questions), counts, epochs=30, verbose=0).history
    assert history["loss"][-1] < history["loss"][0] and (history["accuracy"][0], history["accuracy"][-1]) == (0, 1)

    model.save(tmp_path / "tuned.keras")
    model.save_folder(tmp_path / "tuned")
    assert [tfcount.load(tmp_path / name).count(PIXELS[0], "dogs").count for name in ("tuned.keras", "tuned")] == [4, 4]
    restored = keras.saving.load_model(tmp_path / "tuned.keras")
    assert restored.optimizer.iterations == 30
    assert restored.evaluate((PIXELS, questions), counts, return_dict=True, verbose=0)["accuracy"] == 1


@pytest.mark.parametrize(
    "head", [*(pytest.param(own, marks=pytest.mark.slow) for own in ("softcount", "updown")), "irlc"]
)
def test_fit_moves_each_of_the_paper_s_heads(head):
    model = question_counter(head, {"regions": "files", "width": 2})
    random = np.random.default_rng(0)
    regions = {"features": random.random((3, 4, 2), "f"), "boxes": np.sort(random.random((3, 4, 4), "f"))}
    before = model.get_weights()
    model.compile("adam")
    logs = model.fit((regions, tf.constant(QUESTIONS)), np.array([2, 1, 3]), epochs=2, verbose=0).history
    assert set(logs) == {"loss", "accuracy", "rmse"} and np.isfinite(logs["loss"]).all()
    assert any(np.any(old != new) for old, new in zip(before, model.get_weights(), strict=True))


def test_a_loss_that_cannot_train_a_counter_is_refused(subject_model):
    model = tfcount.load(subject_model).model
    model.compile("adam", "mse")
    with pytest.raises(ValueError, match="brings its own loss"):
        model.train_on_batch((PIXELS, tf.constant(QUESTIONS)), np.ones(3))


def test_the_metrics_read_the_greedy_count_from_rollouts():
    scores = keras.Input((3, 1))
    layer = IRLC(max_count=5)
    trainer = keras.Model(scores, layer(scores)["rollouts"])
    layer.stop_logit.assign(-100)  # It counts all three regions.
    trainer.compile(loss=IRLCLoss(), metrics=[CountAccuracy(), CountRMSE()])
    logs = trainer.evaluate(np.zeros((4, 3, 1)), np.array([3, 3, 3, 7]), return_dict=True, verbose=0)
    assert (logs["accuracy"], logs["rmse"]) == (0.75, 2)


def test_save_folder_replaces_only_a_model_folder(models, tmp_path):
    for name in ("subject", "captioner"):
        models[name].save_folder(tmp_path / "model")
    assert isinstance(tfcount.load(tmp_path / "model"), tfcount.LoadedCaptioner)
    with pytest.raises(tfcount.TfcountError, match="holds something else"):
        models["subject"].save_folder(tmp_path)


def test_a_keras_file_that_is_no_whole_model_is_named(cli, photos, tmp_path):
    keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)]).save(tmp_path / "other.keras")
    (tmp_path / "cut.keras").write_bytes((tmp_path / "other.keras").read_bytes()[:100])
    for name, message in (("other", "not one of tfcount's"), ("cut", "Keras cannot read it")):
        with pytest.raises(tfcount.TfcountError, match=rf"{name}\.keras: .*{message}"):
            tfcount.load(tmp_path / f"{name}.keras")
    assert "save_folder" in cli("count", photos / "0.png", "dogs", f"--model={tmp_path}/other.keras").err
