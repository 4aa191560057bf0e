import huggingface_hub.constants
import pytest

from tfcount import TfcountError
from tfcount.backbones import hub, owlvit
from tfcount.backbones.checkpoint import Checkpoint


@pytest.fixture(autouse=True)
def _offline(monkeypatch, tmp_path):
    monkeypatch.delenv(hub.FOLDER_VARIABLE, raising=False)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "cache"))


def test_offline_message_says_what_to_do():
    with pytest.raises(TfcountError, match=r"cannot be reached.*model\.safetensors.*--backbone_dir"):
        hub.fetch("google/owlvit-base-patch32", "", owlvit.FILES)


def test_a_named_folder_needs_no_network(tiny_backbone, monkeypatch):
    assert hub.fetch("google/owlvit-base-patch32", "", owlvit.FILES, tiny_backbone) == tiny_backbone
    monkeypatch.setenv(hub.FOLDER_VARIABLE, str(tiny_backbone))
    assert hub.fetch("google/owlvit-base-patch32", "", owlvit.FILES) == tiny_backbone


def test_an_incomplete_folder_is_explained(tiny_backbone, tmp_path):
    (tmp_path / "config.json").write_bytes((tiny_backbone / "config.json").read_bytes())
    (tmp_path / "model.safetensors").write_bytes((tiny_backbone / "model.safetensors").read_bytes()[:-100])
    with pytest.raises(TfcountError, match=r"lacks merges\.txt, vocab\.json"):
        hub.fetch("google/owlvit-base-patch32", "", owlvit.FILES, tmp_path)
    with pytest.raises(TfcountError, match="Download them again"):
        Checkpoint(tmp_path)


def test_a_home_folder_is_expanded(tiny_backbone, monkeypatch):
    monkeypatch.setenv("HOME", str(tiny_backbone.parent))
    assert hub.fetch(f"~/{tiny_backbone.name}", "", owlvit.FILES) == tiny_backbone


@pytest.mark.parametrize("name", ["a/b/c", "~/missing", "my backbone", "", "gs://bucket/backbone"])
def test_what_is_neither_a_folder_nor_an_id_is_named(name):
    with pytest.raises(TfcountError, match="no such folder"):
        hub.fetch(name, "", owlvit.FILES)
