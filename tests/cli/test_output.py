"""`--output` when runs collide, are cut short, or fill the disk, and Ctrl-C at the start."""

import json
import os
import signal
import subprocess
import sys

import pytest

from tests.support import kills
from tfcount import TfcountError
from tfcount.cli import output
from tfcount.formats.tables.columns import Columns

ROW = {"image": "a.jpg", "count": 2}


def writer(path):
    return output.row_writer(path, Columns(list(ROW), list(ROW)), "counted")


def test_a_second_run_on_one_file_is_refused_and_the_first_is_whole(tmp_path):
    with writer(path := tmp_path / "two.jsonl") as write:
        write(ROW)
        with pytest.raises(TfcountError, match=r"two\.jsonl: another run is using it"), writer(path):
            pass
        write(ROW)
    assert (list(map(json.loads, path.read_text().splitlines())), os.listdir(tmp_path)) == ([ROW] * 2, ["two.jsonl"])


def test_an_interrupted_run_keeps_both_the_earlier_file_and_its_own_rows(tmp_path):
    for number in (1, 2, 3):
        with pytest.raises(KeyboardInterrupt), writer(tmp_path / "p.csv") as write:
            write(ROW | {"count": number})
            raise KeyboardInterrupt
    kept = {file.name: file.read_text("utf-8-sig") for file in tmp_path.iterdir()}
    names = ("p.csv", "p.unfinished.csv", "p.unfinished1.csv")
    assert kept == {name: f"image,count\na.jpg,{number}\n" for number, name in enumerate(names, 1)}


def test_a_whole_run_replaces_the_file_behind_a_link_and_keeps_its_mode(tmp_path):
    (real := tmp_path / "real.jsonl").write_text("earlier")
    real.chmod(0o600)
    (tmp_path / "link.jsonl").symlink_to(real)
    with writer(tmp_path / "link.jsonl") as write:
        write(ROW)
    assert (json.loads(real.read_text()), real.stat().st_mode & 0o777, len(os.listdir(tmp_path))) == (ROW, 0o600, 2)


@pytest.mark.slow
def test_a_full_disk_names_the_file_and_leaves_whole_rows(tiny_model, photos, tmp_path):
    path = tmp_path / "out.jsonl"
    outcome = kills.run("count", photos, "dogs", f"--model={tiny_model}", f"--output={path}", max_file_bytes=1000)
    assert (outcome.status, outcome.err.splitlines()[-1]) == (1, f"error: {path}: cannot be written (File too large).")
    rows = list(map(json.loads, path.read_text().splitlines()))
    assert rows and f"{path} has the first {len(rows)} rows" in outcome.err


@pytest.mark.slow
def test_the_file_is_finished_after_the_reader_of_the_output_has_gone(tiny_model, photos, tmp_path):
    (path := tmp_path / "p.csv").write_text("earlier")
    command = [sys.executable, "-m", "tfcount", "count", photos, "dogs", f"--model={tiny_model}", f"--output={path}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert (process.returncode, len(path.read_text().splitlines())) == (0, 11)


@pytest.mark.parametrize("program", [["tfcount", "count"], ["tfcount.cli.count"]])
@pytest.mark.parametrize("module", ["absl", "numpy"])
def test_ctrl_c_during_the_imports_shows_no_traceback(program, module):
    command = [sys.executable, "-X", "importtime", "-m", *program, "--questions=/dev/stdin", "--images=."]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if line.split()[-1].startswith(module))
        process.send_signal(signal.SIGINT)
        rest = [line for line in process.stderr if not line.startswith("import time")]
    assert (process.returncode, rest) == (130, ["Interrupted.\n"])


def test_the_gpu_s_memory_is_shared_unless_the_user_says_otherwise(cli, photos, tiny_model, monkeypatch):
    monkeypatch.setenv("TF_FORCE_GPU_ALLOW_GROWTH", "false")
    cli("count", photos / "0.png", "What?", f"--model={tiny_model}")
    assert os.environ.pop("TF_FORCE_GPU_ALLOW_GROWTH") == "false"
    cli("count", photos / "0.png", "What?", f"--model={tiny_model}")
    assert os.environ["TF_FORCE_GPU_ALLOW_GROWTH"] == "true"
