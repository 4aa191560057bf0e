import hashlib
import json
import shutil

import huggingface_hub.constants
import pytest

from tfcount import TfcountError
from tfcount.backbones import checksums, hub, owlvit


@pytest.fixture
def copy(tiny_backbone, tmp_path, monkeypatch):
    """A copy of a backbone that is pinned as "tests/tiny"."""
    known = {name: checksums._checksum(tiny_backbone / name) for name in owlvit.FILES}
    size = (tiny_backbone / "model.safetensors").stat().st_size
    monkeypatch.setitem(checksums._KNOWN, ("tests/tiny", "abc"), (size, known))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(huggingface_hub, "cached_assets_path", lambda *names: tmp_path)
    return shutil.copytree(tiny_backbone, tmp_path / "cache/models--tests--tiny/snapshots/abc")


def zero_the_end(content):
    return content[: -len(content) // 10] + bytes(-(-len(content) // 10))


@pytest.mark.parametrize(
    ("is_named", "remedy"), [(True, "Replace it with https://"), (False, "hf download tests/tiny")]
)
@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("model.safetensors", zero_the_end),
        ("merges.txt", lambda content: b"\n".join(content.splitlines()[:-1])),
        ("vocab.json", lambda content: content.replace(b"1", b"2", 1)),
    ],
)
def test_damage_after_a_good_check_is_found_and_the_remedy_named(copy, name, damage, is_named, remedy, monkeypatch):
    arguments = "tests/tiny", "abc", owlvit.FILES, copy if is_named else None
    assert hub.fetch(*arguments) == copy
    (copy / name).write_bytes(damage((copy / name).read_bytes()))
    with pytest.raises(TfcountError, match=f"{name}: damaged .*{remedy}"):
        hub.fetch(*arguments)
    monkeypatch.setenv(checksums.SKIP_VARIABLE, "1")
    assert hub.fetch(*arguments) == copy


def test_a_sound_file_is_read_once(copy, monkeypatch):
    hub.fetch("tests/tiny", "abc", owlvit.FILES, copy)
    monkeypatch.setattr(hashlib, "file_digest", None)
    assert hub.fetch("tests/tiny", "abc", owlvit.FILES, copy) == copy


def test_text_that_is_only_laid_out_anew_passes(copy):
    (copy / "merges.txt").write_bytes((copy / "merges.txt").read_bytes().replace(b"\n", b"\r\n"))
    (copy / "vocab.json").write_text(json.dumps(json.loads((copy / "vocab.json").read_bytes()), indent=4))
    assert hub.fetch("tests/tiny", "abc", owlvit.FILES, copy) == copy


def test_the_published_backbone_passes(real_backbone):
    _, known = next(own for (name, _), own in checksums._KNOWN.items() if "owlvit" in name)
    assert (
        hashlib.sha256((real_backbone / "model.safetensors").read_bytes())
        .hexdigest()
        .startswith(known["model.safetensors"])
    )
