import shutil

import pytest


@pytest.fixture
def in_a_copy(release, tmp_path, monkeypatch):
    """Works in a copy of the release's fixtures, whose configs name their backbones by relative paths."""
    monkeypatch.chdir(shutil.copytree(release, tmp_path / release.name))
    monkeypatch.delenv("TFCOUNT_BACKBONE_DIR", raising=False)
