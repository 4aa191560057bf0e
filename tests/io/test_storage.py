import errno
import itertools
import os
import shutil
import subprocess
import sys

import pytest

from tests.conftest import ROOT
from tfcount import TfcountError, configuration
from tfcount.configuration.schema import Config
from tfcount.io import paths, storage
from tfcount.saving.model_folder import ModelFolder
from tfcount.training.workdir import Run, Workdir

# Forks a replacement of each folder in turn, and kills the nth before its nth change.
REPLACE = """
import os, sys
from pathlib import Path
from tests.support import kills
from tfcount.io import storage

for number, folder in enumerate(map(Path, sys.argv[1:])):
    if not os.fork():
        kills.kill_before_change(folder.parent, number)
        with storage.atomic_folder(folder) as temporary:
            storage.write_json(temporary / "a", "new")
            storage.write_json(temporary / "b", "new")
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.wait()[1]))
"""


def write(path, text):
    with storage.atomic_folder(path, last="a") as folder:
        storage.write_json(folder / "a", text)
        storage.write_json(folder / "b", text)


def read(path):
    return {file.name: storage.read_json(file) for file in path.iterdir()}


def test_a_kill_at_any_step_of_a_replacement_leaves_a_whole_folder(tmp_path):
    folders = [tmp_path / str(number) / "model" for number in range(25)]
    for folder in folders:
        write(folder, "old")
    statuses = subprocess.check_output([sys.executable, "-c", REPLACE, *folders], cwd=ROOT, text=True).split()
    assert [status for status, _ in itertools.groupby(statuses)] == ["-9", "0"]
    assert not all(folder.exists() for folder in folders)  # One fell between the two renames.
    seen = [read(storage.whole_folder(folder)) for folder in folders]
    assert [files for files, _ in itertools.groupby(seen)] == [dict.fromkeys("ab", text) for text in ("old", "new")]
    for folder, files in zip(folders, seen, strict=True):
        storage.recover_folder(folder)
        assert (os.listdir(folder.parent), read(folder)) == (["model"], files)


def test_a_model_caught_between_its_renames_is_read_and_then_put_back(tiny_model, tmp_path):
    with Workdir(tmp_path).claimed(Run(configuration.load("counter").to_dict())):
        shutil.copytree(tiny_model, tmp_path / ".model.previous")
    for name in (tmp_path, tmp_path / "model"):
        assert ModelFolder.open(name, Config).fingerprint() == ModelFolder.open(tiny_model, Config).fingerprint()
    with (
        pytest.raises(TfcountError, match="holds a run with seed=0"),
        Workdir(tmp_path).claimed(Run(configuration.load("counter", {"seed": 1}).to_dict())),
    ):
        pass
    assert (tmp_path / "model/model.json").exists()


@pytest.mark.parametrize("failing", range(4))
def test_a_disk_that_is_found_full_on_flushing_keeps_the_old_folder(tmp_path, monkeypatch, failing):
    write(tmp_path / "model", "old")
    calls = itertools.count()

    def flush(descriptor):
        if not os.path.isdir(descriptor) and next(calls) == failing:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", flush)
    with pytest.raises(TfcountError) as caught:
        write(tmp_path / "model", "new")
    assert str(caught.value) == f"{tmp_path}/model: cannot be written (No space left on device)."
    assert (os.listdir(tmp_path), read(tmp_path / "model")) == (["model"], {"a": "old", "b": "old"})


def test_two_writers_of_a_shared_file_do_not_mix(tmp_path):
    with storage.atomic_file(tmp_path / "f", is_shared=True) as slow:
        slow.write_text("slow")
        storage.write_json(tmp_path / "f", "quick", is_shared=True)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["slow"]


def test_at_a_url_the_file_that_marks_a_folder_as_whole_comes_last(tmp_path, monkeypatch):
    folder, replace, order = paths.parse(f"ram://{tmp_path.name}/model"), paths.RemotePath.replace, []
    monkeypatch.setattr(paths.RemotePath, "replace", lambda old, new: (order.append(new.name), replace(old, new)))
    write(folder, "old")
    write(folder, "new")
    assert (order, read(folder)) == (list("baba"), {"a": "new", "b": "new"})
