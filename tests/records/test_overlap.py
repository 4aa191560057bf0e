import shutil

import pytest

import tfcount
from tfcount.counting.data import question_records
from tfcount.counting.tiled.adapters import classes
from tfcount.records import overlap
from tfcount.records.record_folder import RecordFolder


@pytest.fixture
def records_of(photos, tiny_config, tmp_path):
    def make(name, sources, counts=None):
        """Image n is a copy of the photograph `sources[n]`."""
        (folder := tmp_path / name).mkdir()
        rows = ["image,question,count"]
        for at, source in enumerate(sources):
            shutil.copy(photos / f"{source}.png", folder / f"{at}.png")
            rows.append(f"{at}.png,dogs,{(counts or sources)[at]}")
        (table := folder / "t.csv").write_text("\n".join(rows))
        done = tfcount.prepare("questions", questions=table, images=folder, config=tiny_config, output=folder / "r")
        return RecordFolder.open(done.path)

    return make


def test_an_image_that_is_trained_on_is_not_scored_whatever_its_name(records_of):
    train, dev = records_of("train", [0, 1]), records_of("dev", [2, 0, 3])
    (kept,) = overlap.unseen([dev], [train])
    assert [own.image for own in question_records.read(kept)] == kept.images() == ["0.png", "2.png"]
    assert kept.manifest["num_images"] == 2 and overlap.unseen([train], [train]) == [train]
    with pytest.raises(tfcount.TfcountError, match="all its images are in --train too"):
        overlap.unseen([records_of("copies", [1])], [train])


def test_copies_of_a_photograph_are_one_to_a_lesson(records_of):
    (group,) = classes.by_class([records_of("some", [1, 2, 1, 3, 2])])
    assert sorted(group.photographs) == ["0.png", "1.png", "3.png"]
    with pytest.raises(tfcount.TfcountError, match="has 1 photograph"):
        classes.by_class([records_of("one", [1, 1, 1])])
    with pytest.raises(tfcount.TfcountError, match=r"0\.png and 1\.png are the same photograph"):
        classes.by_class([records_of("contradicting", [1, 1], [4, 5])])
