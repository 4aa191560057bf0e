"""What Beam's workers do, without Beam: a job's copy writes the shards, last first."""

import gzip
import pickle
import shutil

import pytest
import tensorflow_datasets as tfds

from tests.support.remote import contents
from tests.support.sample_files import random_regions, tsv_row
from tfcount import TfcountError, configuration
from tfcount.captioning import caption_job
from tfcount.counting.data import box_questions, region_sources
from tfcount.counting.data.question_job import QuestionJob
from tfcount.counting.data.region_sources import PatchMaker
from tfcount.counting.paper.proposals import ProposalMaker
from tfcount.formats.examples import Captioned, ImageRegions, Question
from tfcount.formats.tfds_captions import TfdsCaptions
from tfcount.images.decode import read_file
from tfcount.records import shared_job, sources, writer
from tfcount.records.record_folder import RecordFolder


@pytest.fixture(autouse=True)
def _small_shards(monkeypatch):
    monkeypatch.setattr(writer, "IMAGES_PER_SHARD", 2)


def as_a_worker(job, shards, meanwhile=lambda shared: None):
    with shared_job.share(job, shards) as shared:
        meanwhile(shared)
        for shard in reversed(shards):
            pickle.loads(pickle.dumps(shared)).write_shard(shard.number)


def assert_same_as_here(job, folder):
    """The job is copied after it has run, and so with whatever it has loaded or opened."""
    here = writer.write_records(job, [], folder / "here")
    assert len(here.manifest["shards"]) > 1
    assert contents(writer.write_records(job, [], folder / "there", as_a_worker).path) == contents(here.path)


def file_size(path):
    return ImageRegions(random_regions(len(read_file(path)))[0])


def sizes_job(photos):
    regions = region_sources.RegionSource(sources.ImageFolder(photos, file_size), {})
    return QuestionJob([Question(f"{number}.png", "dogs", 1) for number in range(4)], regions)


def test_a_worker_loads_the_backbone_once(photos, tiny_config, tiny_records, tmp_path, monkeypatch):
    tower, loads = region_sources.owlvit.ImageTower, []
    monkeypatch.setattr(region_sources.owlvit, "ImageTower", lambda *given: loads.append(1) or tower(*given))
    questions, _ = box_questions.read_instances(photos / "instances.json", absent_per_image=2, seed=0)
    job = QuestionJob(questions, PatchMaker(tiny_config).from_photographs(photos))
    folders = writer.write_records(job, [], tmp_path / "out", as_a_worker), RecordFolder.open(tiny_records)
    there, here = ([record for _, record in folder.records()] for folder in folders)
    assert (there, loads) == (here, [1])


def test_earlier_records(tiny_records, tiny_config, tmp_path):
    questions = [Question(f"{number}.png", "cats", 1) for number in (1, 2, 5, 99)]
    assert_same_as_here(QuestionJob(questions, PatchMaker(tiny_config).from_features(tiny_records)), tmp_path)


def test_feature_files(tmp_path):
    rows = "".join(tsv_row(number, *random_regions(number)) + "\n" for number in range(5))
    (tmp_path / "rows.tsv.gz").write_bytes(gzip.compress(rows.encode()))
    regions = ProposalMaker(configuration.load("howmany_irlc")).from_features(tmp_path / "rows.tsv.gz")
    assert_same_as_here(QuestionJob([Question(f"{number}.jpg", "dogs", 1) for number in range(5)], regions), tmp_path)


def test_captions_with_edge_boxes(scenes, small_captioner, tmp_path):
    config = configuration.load("captioner", small_captioner | {"regions": "proposals"})
    images = [Captioned(f"{colour}.png", (colour,)) for colour in ("red", "green", "blue")]
    assert_same_as_here(caption_job.CaptionJob(images, sources.ImageFolder(scenes, read_file), config), tmp_path)


@pytest.mark.slow
def test_a_copy_of_tensorflow_datasets_gives_images_in_any_order(photos, tmp_path, monkeypatch):
    builder = tfds.builder("coco_captions", data_dir=tmp_path)

    def examples(numbers):
        labels = {"captions": [{"id": 0, "text": "Noise"}], "objects": [], "image/id": 0}
        return [(n, {"image": str(photos / f"{n}.png"), "image/filename": f"{n}.png", **labels}) for n in numbers]

    tfds.dataset_builders.store_as_tfds_dataset(
        *("coco_captions", builder.version, builder.info.features),
        *({"train": examples(range(5)), "restval": examples([5, 6])}, "2014"),
        data_dir=tmp_path,
        download_config=tfds.download.DownloadConfig(num_shards=2),
    )
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path))
    source = TfdsCaptions("coco_captions", "train", use_restval=True)
    images, copy = [entry.image for entry in source.entries()], pickle.loads(pickle.dumps(source))
    for image in [*images[2:], *images[:2]]:
        assert (copy(image), copy.version(image)) == ((photos / image).read_bytes(), source.version(image))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda shared: shutil.rmtree(shared.file.parent.with_name("photos")), "a worker does not find the same 0.png"),
        (lambda shared: shared.file.unlink(), "a worker cannot read this folder"),
        (lambda shared: shared.file.write_bytes(pickle.dumps("Another")), "changed since the pipeline started"),
        (lambda shared: (shared.write_shard(0), shared.file.unlink()), "another run has taken it over"),
    ],
)
def test_a_worker_that_sees_other_files_stops(photos, tmp_path, change, message):
    job = sizes_job(shutil.copytree(photos, tmp_path / "photos"))
    with pytest.raises(TfcountError, match=message):
        writer.write_records(job, [], tmp_path / "out", lambda job, shards: as_a_worker(job, shards, change))
    assert not (tmp_path / "out.partial/records-00001.tfrecord").exists()


def test_a_runner_that_leaves_shards_out_makes_no_folder(photos, tmp_path):
    with pytest.raises(TfcountError, match="lacks 1 of its 2 shards"):
        writer.write_records(sizes_job(photos), [], tmp_path / "out", lambda job, shards: as_a_worker(job, shards[1:]))
    assert writer.write_records(sizes_job(photos), [], tmp_path / "out").manifest["num_images"] == 4
