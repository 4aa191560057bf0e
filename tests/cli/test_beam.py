"""`prepare --beam` on Beam's local runner, with worker processes."""

import contextlib
import importlib.util
import os
import re
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support.remote import contents
from tests.support.sample_files import random_regions, tsv_row
from tfcount.records import writer

PROCESSES = "--beam", "--", "--direct_running_mode=multi_processing", "--direct_num_workers=2"


def needs_beam(test):
    skip = pytest.mark.skipif(not importlib.util.find_spec("apache_beam"), reason="Needs the extra `beam`.")
    return pytest.mark.slow(skip(test))


@pytest.fixture
def from_features(tmp_path):
    """Four shards."""
    (tmp_path / "rows.tsv").write_text("".join(tsv_row(i, *random_regions(i, width=500)) + "\n" for i in range(200)))
    (tmp_path / "counts.csv").write_text("image,question,count\n" + "".join(f"{i}.jpg,dogs,1\n" for i in range(200)))
    inputs = f"--questions={tmp_path}/counts.csv", f"--features={tmp_path}/rows.tsv"
    return "prepare", "questions", *inputs, "--config=howmany_irlc"


def start(*arguments, **options):
    command = [sys.executable, "-m", "tfcount", *arguments, *PROCESSES]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options)


def descendants(process_id):
    files = Path(f"/proc/{process_id}/task").glob("*/children")
    return [each for file in files for child in file.read_text().split() for each in (int(child), *descendants(child))]


def test_without_beam_it_says_what_to_install(cli, from_features, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "apache_beam", None)
    monkeypatch.delitem(sys.modules, "tfcount.records.beam_pipeline", raising=False)
    assert 'pip install "tfcount[beam]"' in cli(*from_features, f"--output={tmp_path}/out", "--beam").err
    assert "are for --beam" in cli(*from_features, f"--output={tmp_path}/out", "--", "--runner=FlinkRunner").err


@needs_beam
@pytest.mark.parametrize("source", ["boxes", "captions"])
def test_worker_processes_give_the_same_bytes(
    cli, photos, scenes, tiny_config_file, small_captioner, tmp_path, monkeypatch, source
):
    monkeypatch.setattr(writer, "IMAGES_PER_SHARD", 1)
    if source == "boxes":
        inputs = [f"--annotations={photos}/instances.json", f"--images={photos}", f"--config={tiny_config_file}"]
        output = tmp_path / "beam"
    else:
        inputs = [f"--captions={scenes}/captions.csv", f"--images=file://{scenes}", "--config=coco_proposals"]
        inputs += [f"--config.{key}={value}" for key, value in small_captioner.items()]
        output = f"file://{tmp_path}/beam"
    assert cli("prepare", source, *inputs, f"--output={tmp_path}/plain").status == 0
    monkeypatch.setattr(writer.Shard, "write", None)  # So that only other processes can do the work
    run = cli("prepare", source, *inputs, f"--output={output}", *PROCESSES)
    assert run.status == 0, run.err
    assert contents(tmp_path / "beam") == contents(tmp_path / "plain")


@needs_beam
def test_it_goes_on_from_a_plain_run(cli, from_features, tmp_path):
    cli(*from_features, f"--output={tmp_path}/plain")
    with pytest.MonkeyPatch.context() as patch:
        write = writer.Shard.write
        patch.setattr(writer.Shard, "write", lambda shard, *rest: shard.number == 1 and write(shard, *rest))
        assert cli(*from_features, f"--output={tmp_path}/out").status == 1
    assert cli(*from_features, f"--output={tmp_path}/out", "--beam").err == "Resuming after 64 of 200 images.\n"
    assert contents(tmp_path / "out") == contents(tmp_path / "plain")


@needs_beam
@pytest.mark.parametrize("option", ["--runner=Nonsense", "--direct_num_wrokers=2"])
def test_bad_options_are_refused_before_any_work(cli, from_features, tmp_path, option):
    run = cli(*from_features, f"--output={tmp_path}/out", "--beam", "--", option)
    assert re.fullmatch(r"error: Beam refuses its options: .*(Nonsense|wrokers).*\n", run.err)
    assert not list(tmp_path.glob("out*"))


@needs_beam
def test_a_worker_s_full_disk_is_one_line(from_features, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    with start(*from_features, f"--output={tmp_path}/out", preexec_fn=limit) as process:
        assert re.fullmatch(r"error: \S+tfrecord: cannot be written \(File too large\)\.\n", process.stderr.read())


@needs_beam
@pytest.mark.parametrize("victims", [slice(-1, None), slice(None)], ids=["one", "all"])
def test_a_killed_worker_ends_the_run(cli, from_features, tmp_path, victims):
    with start(*from_features, f"--output={tmp_path}/out") as process:
        try:
            while process.poll() is None and not list(tmp_path.glob("out.partial/.job*")):
                time.sleep(0.1)
            while process.poll() is None and not (workers := descendants(process.pid)):
                time.sleep(0.1)
            time.sleep(1)
            for worker in reversed((descendants(process.pid) or workers)[victims]):
                with contextlib.suppress(ProcessLookupError):  # A worker's shell ends with it.
                    os.kill(worker, signal.SIGKILL)
            assert re.fullmatch(r"error: A Beam worker died.*\n", process.communicate(timeout=120)[1])
        finally:
            process.kill()
    assert "200 images" in cli(*from_features, f"--output={tmp_path}/out").out
