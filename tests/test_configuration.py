import pytest

from tfcount import TfcountError, configuration
from tfcount.counting.by_question import model
from tfcount.saving.model_folder import MODEL_KEYS


@pytest.mark.parametrize("name", configuration.names())
def test_packaged_configs_are_complete(name):
    config = configuration.load(name)
    keys, like = MODEL_KEYS[config.task], configuration.DEFAULTS[config.task]
    if name.startswith("howmany_"):
        keys, like = model.MODEL_KEYS, "howmany_softcount"
    assert {"max_steps", "checkpoint_steps", "seed", *keys} <= set(config.keys())
    assert config.keys() == configuration.load(like).keys()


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
    config = configuration.load("counter", {"max_steps": "1e3", "learning_rate": "1", "prompts": "['a {}']"})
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
        ("def get_config(): return {'beam': 3}", "also set task"),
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
