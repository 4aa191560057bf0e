import hashlib
import shutil

import pytest

from tfcount.saving import migrations


@pytest.fixture
def in_a_copy(release, tmp_path, monkeypatch):
    """Works in a copy of the release's fixtures, whose configs name their backbones by relative paths."""
    monkeypatch.chdir(shutil.copytree(release, tmp_path / release.name))
    monkeypatch.delenv("TFCOUNT_BACKBONE_DIR", raising=False)
    for name in ("counter", "captioner"):  # These stood for the shipped models when the release was frozen.
        if (file := release / "models" / name / "weights.safetensors").exists():
            monkeypatch.setitem(migrations.SHIPPED_NAMES, hashlib.sha256(file.read_bytes()).hexdigest()[:32], name)
