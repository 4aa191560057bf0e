import importlib
import json
import shutil

import numpy as np
import pytest

from tests.conftest import ROOT
from tfcount import TfcountError, configuration
from tfcount.configuration import kinds, loading

FILES = {path.stem: path for path in (ROOT / "configs").rglob("[!_]*.py")}


@pytest.mark.parametrize("name", configuration.names())
def test_a_packaged_config_sets_every_key_and_also_works_as_a_copied_file(name, tmp_path):
    config = configuration.load(name)
    assert importlib.import_module(f"tfcount.configs.{name}").get_config().keys() == list(config)
    assert configuration.load(shutil.copy(FILES[name], tmp_path / "mine.py")) == config


@pytest.mark.parametrize("kind", kinds.VARIANTS, ids=lambda kind: kind.base_configs[-1])
def test_every_key_has_a_meaning_and_every_number_a_range(kind):
    for name, key in kind.config_class.schema().items():
        assert key.meaning.endswith("."), name
        if key.type in (int, float):
            with pytest.raises(TfcountError, match=f"{name} must be"):
                configuration.load(kind.base_configs[-1], {name: -1})


def test_a_dict_is_a_config_and_may_hold_numpy_numbers():
    config = configuration.load({"head": "irlc", "learning_rate": np.float64(0.5), "max_steps": np.int64(7)})
    assert (config.learning_rate, config.max_steps, config.units) == (0.5, 7, 2048)


@pytest.mark.parametrize("name", configuration.names())
def test_a_stored_config_is_read_without_any_packaged_one(name, monkeypatch):
    config = configuration.load(name)
    monkeypatch.setattr(loading, "_read", None)
    assert loading.from_stored(json.loads(json.dumps(config.to_dict())), "") == config


@pytest.mark.parametrize(
    ("values", "name"),
    [
        ({}, "counter"),
        ({"kind": "lessons"}, "lessons"),
        ({"head": "updown"}, "howmany_updown"),
        ({"front_end": "subject"}, "counter_heads"),
        ({"task": "captioning"}, "captioner"),
        ({"kind": "captioner"}, "captioner"),
    ],
)
def test_a_config_takes_the_rest_from_the_model_that_it_names(values, name):
    assert configuration.load(values) == configuration.load(name)


def test_switches_take_true_and_false_only():
    assert [configuration.load("captioner", {"flip": text}).flip for text in ("false", "True", "0")] == [
        False,
        True,
        False,
    ]
    with pytest.raises(TfcountError, match="flip must be True or False"):
        configuration.load("captioner", {"flip": "no"})


def test_another_backbone_brings_its_own_revision():
    names = ("facebook/dinov2-small", "timm/resnet18.a1_in1k", "someone/else")
    revisions = [configuration.load("captioner", {"backbone": name}).backbone_revision for name in names]
    assert [revision[:4] for revision in revisions] == ["ed25", "491b", ""]


def test_overrides_take_the_type_of_the_value():
    config = configuration.load(
        "counter", {"max_steps": "1e3", "learning_rate": "1", "dropout": ".25", "prompts": "['a {}']"}
    )
    assert config.dropout == 0.25
    assert [repr(config[key]) for key in ("max_steps", "learning_rate", "prompts")] == ["1000", "1.0", "('a {}',)"]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"max_step": "5"}, "Did you mean max_steps"),
        ({"max_steps": "many"}, "must be a whole number, not 'many'"),
        ({"max_steps": "2.5"}, "must be a whole number"),
        ({"batch_size": "0"}, "batch_size must be at least 1"),
        ({"learning_rate": "1e999"}, "must be a number"),
        ({"box_weight": "-1"}, "box_weight must be 0 or more"),
        ({"prompts": "['a dog']"}, "prompts must be strings with one {}"),
    ],
)
def test_bad_overrides_are_named(overrides, message):
    with pytest.raises(TfcountError, match=message):
        configuration.load("counter", overrides)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def get_config(): return {'beam': 3}", "Check its task"),
        ("def get_config(): return {'unit': 3}", "Did you mean units"),
        ("def get_config(): 1 / 0", "ZeroDivisionError"),
    ],
)
def test_a_bad_config_file_is_named(tmp_path, source, message):
    (tmp_path / "mine.py").write_text(source)
    with pytest.raises(TfcountError, match=f"mine.py: .*{message}"):
        configuration.load(str(tmp_path / "mine.py"))


def test_an_edge_model_is_found_from_any_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert configuration.load("coco_proposals", {"edge_model": "edges.yml"}).edge_model == str(tmp_path / "edges.yml")
