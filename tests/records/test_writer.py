import dataclasses
import json
from pathlib import Path

import numpy as np
import pytest

from tfcount import ImageError, TfcountError, configuration
from tfcount.counting.data import question_records
from tfcount.counting.data.question_job import QuestionJob
from tfcount.counting.data.region_sources import PatchMaker, RegionSource
from tfcount.formats.examples import ImageRegions, Question
from tfcount.records import writer
from tfcount.records.record_folder import RecordFolder

CONFIG = {"backbone": "b", "backbone_revision": "r", "image_size": 8}
QUESTIONS = [
    *(Question(str(index), "dogs", index) for index in range(7)),
    Question("3", "crèmes?", 1, ("1", "one"), ((0, 0.25, 0.5, 1),)),
    Question("3", "cats", 0, boxes=()),
]


@dataclasses.dataclass
class Source:
    """Gives each image its own number as its features."""

    interrupt_at: str = ""
    unreadable: str = ""
    seen: list = dataclasses.field(default_factory=list)
    path = Path("images")

    def __call__(self, image):
        if image == self.interrupt_at:
            raise KeyboardInterrupt
        if image == self.unreadable:
            raise ImageError(f"{image}: the file is empty.")
        self.seen.append(image)
        return ImageRegions(np.full((2, 3), int(image)))

    def order(self, images):
        return sorted(images)

    def version(self, image):
        return 1


@pytest.fixture(autouse=True)
def _small_shards(monkeypatch):
    monkeypatch.setattr(writer, "IMAGES_PER_SHARD", 2)


def write(path, source=None, questions=QUESTIONS):
    return writer.write_records(QuestionJob(questions, RegionSource(source or Source(), CONFIG)), [], path)


def contents(path):
    return {file.name: file.read_bytes() for file in path.iterdir()}


def test_records_give_back_what_was_written(tmp_path):
    records = list(question_records.read(write(tmp_path / "out")))
    assert [record.regions.features[0, 0] for record in records] == list(range(7))
    assert records[3].questions == [QUESTIONS[3], *QUESTIONS[7:]]


def test_resuming_does_only_what_is_left_and_gives_the_same_bytes(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path / "out", Source(interrupt_at="5"))
    with pytest.raises(TfcountError, match="has not finished"):
        RecordFolder.open(tmp_path / "out")
    with pytest.raises(TfcountError, match="unfinished run on other inputs"):
        write(tmp_path / "out", questions=QUESTIONS[1:])
    source = Source()
    write(tmp_path / "out", source)
    write(tmp_path / "out", source)
    assert source.seen == ["4", "5", "6"]
    assert contents(tmp_path / "out") == contents(write(tmp_path / "unbroken").path)


def test_a_run_that_finished_no_shard_does_not_block_another(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path / "out", Source(interrupt_at="0"))
    assert write(tmp_path / "out", questions=QUESTIONS[1:]).manifest["num_images"] == 6


def test_an_image_that_changes_but_keeps_its_size_is_noticed(tmp_path):
    source, versions = PatchMaker(configuration.load(CONFIG)).from_photographs(tmp_path).source, set()
    for content in (b"black", b"white"):
        (tmp_path / "a.bmp").write_bytes(content)
        versions.add(source.version("a.bmp"))
    assert len(versions) == 2


def test_an_unreadable_image_is_listed_and_the_rest_go_on(tmp_path):
    manifest = write(tmp_path / "out", Source(unreadable="3")).manifest
    assert (manifest["num_images"], manifest["num_questions"]) == (6, 6)
    assert manifest["skipped"] == [{"reason": "image not usable", "detail": "3: the file is empty.", "count": 1}]


def test_nothing_is_written_over(tmp_path):
    before = contents(write(tmp_path / "out").path)
    with pytest.raises(TfcountError, match="other inputs"):
        write(tmp_path / "out", questions=QUESTIONS[1:])
    with pytest.raises(TfcountError, match="holds something else"):
        write(tmp_path)
    assert contents(tmp_path / "out") == before


def test_features_can_come_from_other_records(tmp_path):
    source = PatchMaker(configuration.load(CONFIG)).from_features(write(tmp_path / "first").path).source
    second = write(tmp_path / "second", source, [Question("5", "cats", 1), Question("9", "cats", 1)])
    assert [(r.image, r.regions.features[0, 0]) for r in question_records.read(second)] == [("5", 5)]
    with pytest.raises(TfcountError, match="image_size=8, but image_size=16 is needed"):
        PatchMaker(configuration.load(CONFIG, {"image_size": 16})).from_features(tmp_path / "first")


def test_records_say_their_precision_and_serve_a_model_of_another(photos, tiny_config, tmp_path):
    features, configs = {}, {int8: tiny_config.computing_in("int8" if int8 else "float32") for int8 in (False, True)}
    for int8, config in configs.items():
        job = QuestionJob([Question("0.png", "dogs", 0)], PatchMaker(config).from_photographs(photos))
        folder = writer.write_records(job, [], tmp_path / str(int8))
        features[int8] = next(question_records.read(folder)).regions.features
        assert ("int8" in folder.manifest["features"]) == int8
        PatchMaker(config).check(folder, {})
        PatchMaker(configs[not int8]).check(folder, {})
    assert 0 < np.abs(features[True] - features[False]).mean() < 0.1


def test_damage_and_newer_formats_are_noticed(tmp_path):
    folder = write(tmp_path / "out")
    shard = folder.path / "records-00001.tfrecord"
    shard.write_bytes(shard.read_bytes().replace(b"dogs", b"hogs"))
    with pytest.raises(TfcountError, match=r"records-00001\.tfrecord: this shard is damaged"):
        list(RecordFolder.open(folder.path).records())
    shard.write_bytes(b"")
    with pytest.raises(TfcountError, match="missing or truncated"):
        RecordFolder.open(folder.path)
    (folder.path / "manifest.json").write_text(json.dumps(folder.manifest | {"format_version": 99}))
    with pytest.raises(TfcountError, match="Upgrade tfcount"):
        RecordFolder.open(folder.path)
