import json
import shutil

import numpy as np
import pytest

import tfcount
from tfcount import TfcountError
from tfcount.configuration.schema import Config
from tfcount.saving.model_folder import ModelFolder


def change_description(path, change):
    description = json.loads((path / "model.json").read_text())
    change(description)
    (path / "model.json").write_text(json.dumps(description))


def change_weights(path, change):
    (path / "weights.safetensors").write_bytes(change((path / "weights.safetensors").read_bytes()))


def test_a_folder_holds_the_head_and_not_the_backbone(tiny_model):
    model = tfcount.load(tiny_model).model
    assert model.head.network.first_logit.dense[-1].bias.numpy().tolist() == [25]
    assert {id(weight) for weight in model.trainable_weights} < set(map(id, model.stored_weights().values()))
    assert {name.split("/")[0] for name in model.stored_weights()} == {"head", "region_stage", "calibration"}


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (shutil.rmtree, "no such model folder"),
        (lambda path: (path / "model.json").unlink(), "it has no model.json"),
        (lambda path: (path / "weights.safetensors").unlink(), "missing or damaged"),
        (lambda path: change_weights(path, lambda content: content[:-9]), "missing or damaged"),
        (lambda path: change_weights(path, lambda content: content[:-4] + b"oops"), "checksum is wrong"),
        (lambda path: change_description(path, lambda d: d.update(format_version=99)), "Upgrade tfcount"),
        (lambda path: change_description(path, lambda d: d["config"].pop("units")), "config has no units"),
        (lambda path: change_description(path, lambda d: d["config"].update(units=9)), "but the config needs"),
        (lambda path: change_description(path, lambda d: d["config"].update(head="next")), "Upgrade tfcount"),
        (lambda path: change_description(path, lambda d: d["tiling"].pop("margin")), "its tiling has other values"),
    ],
)
def test_a_damaged_folder_is_explained(tiny_model, tmp_path, damage, message):
    damage(shutil.copytree(tiny_model, tmp_path / "model"))
    with pytest.raises(TfcountError, match=message):
        tfcount.load(tmp_path / "model")


def test_a_shipped_name_is_never_taken_for_a_folder(tiny_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(tiny_model, "counter/model")
    assert [ModelFolder.open(name, Config).config.image_size for name in ("counter", "./counter")] == [576, 48]


@pytest.mark.slow
def test_a_folder_keeps_its_tiling_rule(many_model, tmp_path):
    folder, panorama, tiles = shutil.copytree(many_model, tmp_path / "model"), np.zeros((60, 200, 3), np.uint8), []
    change_description(folder, lambda description: description["tiling"].update(tile_aspect=0.5))
    counter = tfcount.load(folder)
    counter.count(panorama, "dogs", on_progress=lambda done, total: tiles.append(total))
    assert tiles[0] == 1 + round(200 / 60 / 0.5) and counter.model.get_config()["tiling"]["tile_aspect"] == 0.5
