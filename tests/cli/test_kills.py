"""`prepare` and `export` under SIGKILL and on a full disk. A file:// URL takes the path that object stores take."""

import itertools
import operator
import os
import re
import shutil

import pytest

import tfcount
from tests.support import kills
from tests.support.remote import contents
from tests.support.sample_files import random_regions, tsv_row
from tests.support.session_loader import Session
from tfcount import TfcountError, configuration
from tfcount.records.record_folder import RecordFolder

at_both = pytest.mark.parametrize("scheme", ["", "file://"], ids=["local", "url"])

SMALL_SHARDS = {"tfcount.records.writer.IMAGES_PER_SHARD": 4}
UNCHECKED = {
    "tfcount.workflows.export.check": operator.is_
}  # It starts TensorFlow anew, and the tests load every version.


def preparing(folder, number):
    """From feature files, which load no backbone, so that most of the time goes to writing."""
    (folder / "rows.tsv").write_text("".join(tsv_row(i, *random_regions(i, width=500)) + "\n" for i in range(number)))
    (folder / "counts.csv").write_text("image,question,count\n" + "".join(f"{i}.jpg,dogs,1\n" for i in range(number)))
    inputs = f"--questions={folder}/counts.csv", f"--features={folder}/rows.tsv", "--config=howmany_irlc"
    return lambda output, **how: kills.run("prepare", "questions", *inputs, f"--output={output}", **how)


def check_then_finish(prepare, scheme, output, expected):
    """Whatever opens is whole. The same command then leaves exactly the unbroken run's files, and redoes no shard."""
    try:
        folder = RecordFolder.open(f"{scheme}{output}")
    except TfcountError as error:
        assert re.search("has not finished|not a record folder", str(error))
    else:
        assert expected.items() <= contents(folder.path).items()
    done = {file.stem: file.with_suffix(".tfrecord").stat().st_mtime_ns for file in output.parent.glob("*/*.done")}
    again = prepare(f"{scheme}{output}", constants=SMALL_SHARDS)
    assert again.status == 0, again.err
    assert (contents(output), os.listdir(output.parent)) == (expected, [output.name])
    assert done == {stem: (output / f"{stem}.tfrecord").stat().st_mtime_ns for stem in done}
    shutil.rmtree(output.parent)
    return len(done)


@pytest.mark.slow
@at_both
def test_prepare_goes_on_after_20_kills(tmp_path, scheme):
    prepare, output, shards_kept = preparing(tmp_path, 80), tmp_path / "out/records", set()
    seconds = prepare(f"{scheme}{tmp_path}/unbroken", constants=SMALL_SHARDS).seconds

    def attempt(kill_after):
        outcome = prepare(f"{scheme}{output}", kill_after=kill_after, constants=SMALL_SHARDS)
        shards_kept.add(check_then_finish(prepare, scheme, output, contents(tmp_path / "unbroken")))
        return outcome

    kills.at_random_times(20, seconds, attempt)
    assert shards_kept - {0, 20}  # Some fell among the shards.


@pytest.mark.slow
def test_prepare_goes_on_after_a_kill_before_each_of_its_steps(tmp_path):
    prepare, output = preparing(tmp_path, 6), tmp_path / "out/records"
    prepare(tmp_path / "unbroken", constants=SMALL_SHARDS)
    for step in itertools.count():
        output.mkdir(parents=True)  # An empty one has to be removed first, which is one more step.
        outcome = prepare(output, kill_at_change=(output.parent, step), constants=SMALL_SHARDS)
        check_then_finish(prepare, "", output, contents(tmp_path / "unbroken"))
        if not outcome.was_killed:
            break
    assert step > 20


@pytest.mark.slow
@at_both
@pytest.mark.parametrize("limit", [0, 5000, 15000], ids=["note", "shard", "manifest"])
def test_prepare_on_a_full_disk(tmp_path, scheme, limit):
    prepare, output = preparing(tmp_path, 400), tmp_path / "out/records"
    prepare(tmp_path / "unbroken", constants=SMALL_SHARDS)
    full = prepare(f"{scheme}{output}", max_file_bytes=limit, constants=SMALL_SHARDS)
    file = {0: "job.json", 5000: "records-00000.tfrecord", 15000: "manifest.json"}[limit]
    assert full.status == 1
    assert re.fullmatch(rf"error: {scheme}{output}\S*/{file}: cannot be written \(File too large\)\.\n", full.err)
    check_then_finish(prepare, scheme, output, contents(tmp_path / "unbroken"))


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    """Of a small model with one signature, which is the quickest to trace."""
    folder = tmp_path_factory.mktemp("export")
    preparing(folder, 4)(folder / "r")
    sizes = {"units": 4, "lstm_units": 4, "embedding_units": 2, "max_words": 2, "max_steps": 1, "batch_size": 2}
    settings = {key: str(value) for key, value in (sizes | {"word_vectors": "", "xla": False}).items()}
    tfcount.train(
        configuration.load("howmany_softcount", settings),
        train=[folder / "r"],
        dev=[folder / "r"],
        workdir=folder / "run",
    )
    return lambda output, **how: kills.run("export", f"--model={folder}/run", f"--output={output}", **how)


def whole_versions(output, is_url=False):
    """Loads each version that a server would take. At a URL, it fails on one without a graph, and tries later."""
    versions = [path for path in output.glob("[0-9]*") if not is_url or (path / "saved_model.pb").exists()]
    for version in versions:
        assert "from_regions" in Session(version).signatures
        assert sorted(os.listdir(version / "assets.extra")) == ["tf_serving_warmup_requests", "tfcount.json"]
        assert (output / "models.config").exists()
    return sorted(int(version.name) for version in versions)


def assert_next_export_works(export, output, scheme=""):
    before = whole_versions(output, bool(scheme))
    assert export(f"{scheme}{output}", constants=UNCHECKED).status == 0
    assert whole_versions(output) == list(range(1, len(before) + 2))
    assert not list(output.rglob("*.partial"))


@pytest.mark.slow
def test_export_goes_on_after_20_kills(export, tmp_path):
    """Each run starts on what the last one left."""

    def attempt(kill_after):
        outcome = export(tmp_path / "out", kill_after=kill_after)
        whole_versions(tmp_path / "out")
        return outcome

    kills.at_random_times(20, export(tmp_path / "unbroken").seconds, attempt)
    assert_next_export_works(export, tmp_path / "out")


@pytest.mark.slow
def test_export_goes_on_after_a_kill_before_each_of_its_steps(export, tmp_path):
    for step in itertools.count():
        (output := tmp_path / str(step)).mkdir()
        if not export(output, kill_at_change=(output, step), constants=UNCHECKED).was_killed:
            break
        assert whole_versions(output) in ([], [1])
        assert_next_export_works(export, output)
    assert step > 10


@pytest.mark.slow
@at_both
@pytest.mark.parametrize("limit", [0, 5000, 50_000])
def test_export_on_a_full_disk(export, tmp_path, scheme, limit):
    full = export(f"{scheme}{tmp_path}", max_file_bytes=limit)
    assert full.status == 1
    assert re.fullmatch(r"Writing the SavedModel\.\nerror: \S+: cannot be written \(File too large\)\.\n", full.err)
    assert not list(tmp_path.glob("[!.]*")) + list(tmp_path.glob("*.partial"))


def test_prepare_keeps_its_whole_shards_after_a_kill(tmp_path):
    prepare, output = preparing(tmp_path, 12), tmp_path / "out/records"
    prepare(tmp_path / "unbroken", constants=SMALL_SHARDS)
    assert prepare(output, kill_at_change=(output.parent, 22), constants=SMALL_SHARDS).was_killed
    assert 0 < check_then_finish(prepare, "", output, contents(tmp_path / "unbroken")) < 3


def test_export_leaves_no_half_version_after_a_kill(export, tmp_path):
    assert export(tmp_path, kill_at_change=(tmp_path, 8), constants=UNCHECKED).was_killed
    assert (whole_versions(tmp_path), (tmp_path / ".1.partial/saved_model.pb").exists()) == ([], True)
    assert_next_export_works(export, tmp_path)
