"""What is stored today must not depend on what a later release packages."""

import json
import shutil

import numpy as np
import pytest

import tfcount
from tests.compatibility import observe
from tfcount.configuration import loading
from tfcount.configuration.schema import Config
from tfcount.saving import model_folder
from tfcount.saving.model_folder import ModelFolder


@pytest.mark.parametrize("name", ["tiny_model", "subject_model", "tiny_captioner"])
def test_a_folder_opens_without_any_packaged_config(request, name, monkeypatch):
    stored = json.loads(((folder := request.getfixturevalue(name)) / "model.json").read_text())
    monkeypatch.setattr(loading, "_read", lambda name: pytest.fail(f"It read {name}."))
    opened = ModelFolder.open(folder, Config).config
    assert json.loads(json.dumps(opened.to_dict())) == stored["config"] and opened.kind == stored["kind"]


@pytest.mark.slow
def test_a_run_goes_on_alike_after_its_config_and_its_shipped_start_have_changed(
    tiny_captioner, scene_records, small_captioner, tmp_path, monkeypatch
):
    def train(workdir, steps, **others):
        overrides = small_captioner | {"region_units": 16, "max_steps": steps}
        inputs = {"train": scene_records, "dev": scene_records, "init_from": "captioner"} | others
        tfcount.train("captioner", **inputs, workdir=tmp_path / workdir, overrides=overrides)
        return observe.weights(observe.last_checkpoint(tmp_path / workdir))[0]

    monkeypatch.setitem(model_folder.SHIPPED, "captioner", tiny_captioner)
    begun = train("same", 1)
    shutil.copytree(tmp_path / "same", tmp_path / "later")
    expected = train("same", 3)

    monkeypatch.undo()  # The real shipped model has other weights, and even another backbone.
    read = loading._read
    monkeypatch.setattr(loading, "_read", lambda name: read(name) | {"learning_rate": 1.0, "dropout": 0.9})
    resumed = train("later", 3)
    assert all(np.array_equal(resumed[name], values) for name, values in expected.items())
    assert not all(np.array_equal(resumed[name], values) for name, values in begun.items())

    other = tfcount.load(tiny_captioner).model
    other.head.decoder.embeddings.assign(2 * other.head.decoder.embeddings)
    other.save_folder(tmp_path / "other")
    with pytest.raises(tfcount.TfcountError, match="holds a run with another --init_from"):
        train("later", 4, init_from=tmp_path / "other")
