"""The commands on TensorFlow's in-memory file system, which only this process can see."""

import gzip
import json
import os

import numpy as np
import pytest
import tensorflow as tf
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tfcount.export import versions

import tfcount
from tests.support import remote
from tests.support.sample_files import random_regions, tsv_row, write_vqa, zip_up
from tfcount.counting.data.question_job import QuestionJob
from tfcount.counting.data.region_sources import RegionSource
from tfcount.formats.examples import ImageRegions, Question
from tfcount.images.decode import read_image
from tfcount.io import paths
from tfcount.records import writer
from tfcount.records.record_folder import RecordFolder
from tfcount.records.sources import ImageFolder
from tfcount.training.summaries import Summaries
from tfcount.training.workdir import Workdir


@pytest.fixture(autouse=True)
def _nothing_is_written_locally(tmp_path_factory, monkeypatch):
    monkeypatch.chdir(folder := tmp_path_factory.mktemp("cwd"))
    yield
    assert not list(folder.iterdir())


def shards(folder):
    files = remote.contents(folder)
    return json.loads(files.pop("manifest.json"))["fingerprint"], files


@pytest.mark.slow
def test_from_photographs_to_a_trained_model(cli, photos, tiny_config_file, tiny_model, tiny_records):
    images, url, config = remote.upload(photos), remote.new_url(), f"--config={tiny_config_file}"
    inputs = f"--annotations={images}/instances.json", f"--images={images}", "--config.absent_per_image=2"
    assert cli("prepare", "boxes", *inputs, config, f"--output={url}/r").out.startswith(f"{url}/r: 20 questions")
    assert shards(f"{url}/r") == shards(tiny_records)

    start = f"--init_from={remote.upload(tiny_model)}"
    train = "train", config, f"--train={url}/r", f"--dev={url}/r", f"--workdir={url}/run", start
    assert f"{url}/run/model: the best model" in cli(*train).out
    files = sorted(remote.contents(f"{url}/run"))
    assert [file.partition("/")[0] for file in files] == [
        *["checkpoints"] * 2,
        *["model"] * 3,
        "run.json",
        *["start"] * 2,
        *["tensorboard"] * 4,  # One for each checkpoint, and one for the start
    ]
    assert "holds a run with seed=0" in cli(*train, "--config.seed=1").err
    assert tfcount.load(f"{url}/run").model.config.max_steps == 6


@pytest.mark.slow
def test_a_resumed_run_and_its_scores_equal_local_ones(cli, tiny_config_file, tiny_records, photos, tmp_path):
    results = []
    for records, workdir in ((tiny_records, tmp_path / "run"), (remote.upload(tiny_records), remote.new_url())):
        train = "train", f"--config={tiny_config_file}", f"--train={records}", f"--dev={records}"
        cli(*train, f"--workdir={workdir}", "--config.max_steps=2")
        assert "Resuming from step 2" in cli(*train, f"--workdir={workdir}").err
        report = f"--report={tmp_path}/page.html", f"--images={remote.upload(photos)}"
        scores = cli("evaluate", f"--model={workdir}/model", f"--data={records}", "--json", *report)
        assert (scores.err, scores.rows[0]["data"]) == ("", str(records))
        checkpoint = remote.contents(workdir)["checkpoints/step-000000006.safetensors"]
        results.append((checkpoint, {**scores.rows[0], "model": "", "data": ""}))
    assert results[0] == results[1]


@pytest.mark.slow
def test_captions_from_records_to_an_export(cli, scenes, small_captioner, tmp_path):
    images, url = remote.upload(scenes), remote.new_url()
    config = "--config=captioner", *(f"--config.{key}={value}" for key, value in small_captioner.items())
    for folder, output in ((scenes, tmp_path / "r"), (images, f"{url}/r")):
        cli(
            "prepare",
            "captions",
            f"--captions={folder}/captions.csv",
            f"--images={folder}",
            *config,
            f"--output={output}",
        )
    assert shards(f"{url}/r") == shards(tmp_path / "r")
    assert cli("train", *config, f"--train={url}/r", f"--dev={url}/r", f"--workdir={url}/run").status == 0
    assert "cider" in cli("evaluate", f"--model={url}/run", f"--data={url}/r", "--json").rows[0]

    export = "export", f"--model={url}/run", f"--output={url}/served"
    assert cli(*export).out.startswith(f"{url}/served/1: ")
    tf.io.gfile.remove(f"{url}/served/1/saved_model.pb")  # As an upload that was cut short leaves it
    assert [cli(*export).out.partition(": ")[0] for _ in range(2)] == [f"{url}/served/{number}" for number in (2, 3)]
    assert f'base_path: "{url}/served"' in remote.contents(f"{url}/served")["models.config"].decode()
    assert "serving_default" in tf.saved_model.load(f"{url}/served/2").signatures


def test_from_zipped_labels_and_feature_files_to_scores(cli, tmp_path):
    for file in write_vqa(tmp_path / "in/vqa", "train2014", [(i, i, "How many dogs?", "2") for i in (1, 2, 3)]):
        zip_up(file)
    (features := tmp_path / "in/features").mkdir()
    rows = "".join(tsv_row(number, *random_regions(number)) + "\n" for number in (1, 2))
    (features / "rows.tsv.gz").write_bytes(gzip.compress(rows.encode()))
    np.savez(features / "3.npz", **dict(zip(("x", "bbox"), random_regions(3), strict=True)), image_w=200, image_h=100)
    url = remote.upload(tmp_path / "in")
    for root in (tmp_path / "in", url):
        inputs = f"--vqa={root}/vqa", f"--features={root}/features"
        assert (
            "about 3 images" in cli("prepare", "howmany_qa", *inputs, "--config=howmany_irlc", f"--output={root}/r").out
        )
    assert shards(f"{url}/r") == shards(tmp_path / "in/r")
    assert all(location.read() == record for location, record in RecordFolder.open(f"{url}/r").records())

    train = "train", "--config=howmany_guess1", f"--train={url}/r", f"--dev={url}/r", f"--workdir={url}/run"
    assert f"{url}/run/model: the best model" in cli(*train).out
    assert cli("evaluate", f"--model={url}/run/model", f"--data={url}/r", "--json").rows[0]["rmse"] == 1


def test_a_lost_connection_stops_prepare_and_skips_no_image(photos, monkeypatch):
    images, output, read = paths.parse(remote.upload(photos)), paths.parse(remote.new_url()), tf.io.gfile.GFile.read
    regions = RegionSource(ImageFolder(images, lambda file: ImageRegions(read_image(file)[0])), {})
    job = QuestionJob([Question(f"{number}.png", "dogs", 1) for number in range(11)], regions)

    def fail(file, size=-1):
        if file.name.endswith("5.png") and size < 0:  # When it is decoded, and not when its checksum is taken
            raise tf.errors.UnavailableError(None, None, "The connection was reset.\nMore.")
        return read(file, size)

    monkeypatch.setattr(writer, "IMAGES_PER_SHARD", 4)
    monkeypatch.setattr(tf.io.gfile.GFile, "read", fail)
    with pytest.raises(tfcount.TfcountError, match=rf"^{images}/5.png: The connection was reset\.$"):
        writer.write_records(job, [], output)
    with pytest.raises(tfcount.TfcountError, match="has not finished"):
        RecordFolder.open(output)
    monkeypatch.setattr(tf.io.gfile.GFile, "read", read)
    skipped = writer.write_records(job, [], output).manifest["skipped"]
    assert [entry["detail"] for entry in skipped] == [f"{images}/10.png: No such file or directory."]


def test_the_cache_of_a_remote_workdir_is_local_and_goes_with_it():
    workdir = Workdir(paths.parse(remote.new_url()))
    (cache := workdir.cache).mkdir()
    del workdir
    assert not cache.parent.exists()


@pytest.mark.parametrize(
    "line",
    [
        "count a.jpg dogs --output=ram://a.csv",
        "count a.jpg dogs --draw=ram://a",
        "count --questions=a.csv --images=ram://a",
        "caption a.jpg --output=ram://a.csv",
        "evaluate --data=a --report=ram://a.html",
        "evaluate --data=a --write_predictions=ram://a.json",
        "export --model=a --output=b --import=ram://a.py",
        "train --train=a --workdir=b --config=ram://a.py",
        "prepare boxes --backbone_dir=ram://a",
    ],
)
def test_local_flags_refuse_a_url(cli, line):
    run, flag = cli(*line.split()), line.split()[-1].partition("=")[0]
    assert (run.status, f"{flag} takes a local path" in run.err) == (2, True)


def test_other_refusals_name_the_cause(cli, tiny_model):
    with pytest.raises(tfcount.ImageError, match="a local file is needed here"):
        read_image("ram://a.jpg")
    assert "no file system for made-up://" in cli("export", f"--model={tiny_model}", "--output=made-up://a").err
    with pytest.raises(tfcount.TfcountError, match="ram://nothing: no such model folder"):
        tfcount.load("ram://nothing")
    with pytest.raises(tfcount.TfcountError, match="backbone_dir takes a local path"):
        tfcount.load(tiny_model, backbone_dir="ram://a")


def test_records_read_at_random_fetch_their_shard_once(tiny_records, monkeypatch):
    records, opened, open_url = (
        list(RecordFolder.open(remote.upload(tiny_records)).records()),
        [],
        paths.RemotePath.open,
    )
    monkeypatch.setattr(paths.RemotePath, "open", lambda path, mode: opened.append(path) or open_url(path, mode))
    assert [location.read() for location, _ in reversed(records)] == [content for _, content in reversed(records)]
    assert (len(records), len(opened)) == (10, 1)


def test_no_event_is_uploaded_twice(tmp_path):
    summaries = Summaries(paths.parse(f"file://{tmp_path}"))
    for step in range(1, 201):
        summaries.write("train", {"loss": 1 / step}, step)
        assert len(os.listdir(tmp_path)) == (step - 1) // 80
        if step % 80 == 0:
            summaries.flush()
    summaries.close()
    by_file = [
        EventAccumulator(str(file), {"tensors": 0}).Reload().Tensors("train/loss") for file in tmp_path.iterdir()
    ]
    steps = sorted([event.step for event in events] for events in by_file)
    assert steps == [list(range(start, end)) for start, end in ((1, 81), (81, 161), (161, 201))]


def test_the_number_of_a_version_that_was_cut_short_is_not_used_again(tmp_path):
    (tmp_path / "7/variables").mkdir(parents=True)
    assert versions.next_version(paths.parse(f"file://{tmp_path}")).name == "8"
