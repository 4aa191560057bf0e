import gzip
import tracemalloc
import zipfile

import numpy as np
import pytest

from tests.support.sample_files import random_regions, tsv_row
from tfcount import ImageError, TfcountError
from tfcount.formats import bottom_up
from tfcount.formats.feature_files import FeatureFiles


def write_tsv(path, rows, end="\n"):
    path.write_bytes(end.join([*rows, ""]).encode())
    return FeatureFiles(path)


def assert_holds(regions, features, boxes):
    np.testing.assert_array_equal(regions.features, features)
    np.testing.assert_allclose(regions.boxes, boxes / (200, 100, 200, 100), atol=1e-6)
    assert regions.size == (200, 100)


def test_a_tsv_has_no_header_crlf_width_first_long_fields_and_any_number_of_boxes(tmp_path):
    regions = {42: random_regions(0, 10, 2048), 7: random_regions(1, 100, 2048)}
    files = write_tsv(tmp_path / "a.tsv", [tsv_row(key, *own) for key, own in regions.items()], "\r\n")
    assert_holds(files("COCO_val2014_000000000007.jpg"), *regions[7])
    assert_holds(files("val2017/000000000042.jpg"), *regions[42])
    assert files.width == 2048


def test_a_byte_order_mark_is_no_part_of_the_first_row(tmp_path):
    plain, marked = (
        write_tsv(tmp_path / "a.tsv", [start + tsv_row(1, *random_regions(0))]) for start in ("", "\ufeff")
    )
    assert_holds(marked("1.jpg"), *random_regions(0))
    assert marked.version("1.jpg") == plain.version("1.jpg")


def test_a_compressed_tsv_can_be_read_in_any_order(tmp_path):
    (tmp_path / "a.tsv.gz").write_bytes(
        gzip.compress("\n".join(tsv_row(i, *random_regions(i)) for i in range(3)).encode())
    )
    files = FeatureFiles(tmp_path)
    for index in (2, 0, 1):
        assert_holds(files(f"{index}.jpg"), *random_regions(index))


@pytest.mark.parametrize("name", ["boxes", "bbox"])
def test_npz_files_name_their_boxes_either_way(tmp_path, name):
    features, boxes = random_regions(0)
    np.savez(tmp_path / "my photo.jpg.npz", x=features, image_w=200, image_h=100, **{name: boxes})
    assert_holds(FeatureFiles(tmp_path)("holiday/my photo.jpg"), features, boxes)


def test_a_damaged_row_is_named_and_the_others_are_read(tmp_path):
    features, boxes = random_regions(0)
    rows = {
        "features is not whole base64": tsv_row(1, features, boxes)[:-7],
        "3 fields": "2\t200\t100",
        "not finite": tsv_row(3, features * np.nan, boxes),
        "have length 5, and the others 6": tsv_row(4, features[:, :5], boxes),
        "size is 0 by 100": tsv_row(5, features, boxes, (0, 100)),
        "must be x0, y0, x1, y1": tsv_row(6, features, np.tile([50, 50, 20, 20], (3, 1))),
        "must be in pixels": tsv_row(7, features, boxes / 200),
        "outside the image": tsv_row(8, features, boxes + 300),
    }
    files = write_tsv(tmp_path / "a.tsv", [*rows.values(), "rubbish", *(tsv_row(i, features, boxes) for i in (11, 12))])
    for line, cause in enumerate(rows, 1):
        with pytest.raises(ImageError, match=rf"a\.tsv, line {line}: damaged .*{cause}"):
            files(f"{line}.jpg")
    assert_holds(files("12.jpg"), features, boxes)
    assert "line 9" in files.skipped[0].detail


def test_an_image_has_at_most_1000_regions(tmp_path):
    files = write_tsv(tmp_path / "a.tsv", [tsv_row(number, *random_regions(0, number)) for number in (1000, 1001)])
    assert len(files("1000.jpg").boxes) == 1000
    with pytest.raises(ImageError, match="line 2: it has 1,001 regions, and the limit is 1,000"):
        files("1001.jpg")
    features, boxes = random_regions(0, 1001)
    np.savez(tmp_path / "1.npz", x=features, boxes=boxes, image_w=200, image_h=100)
    with pytest.raises(TfcountError, match=r"1\.npz: it has 1,001 regions"):
        FeatureFiles(tmp_path / "1.npz")


def test_a_small_file_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(bottom_up, "MOST_BYTES", 2**20)
    np.savez_compressed(tmp_path / "1.npz", x=np.zeros((1, 2**18)), boxes=[[0, 0, 9, 9]], image_w=20, image_h=20)
    (tmp_path / "a.tsv.gz").write_bytes(gzip.compress(b"A" * 2**21))
    for name, cause in {"1.npz": 'the array "x"', "a.tsv.gz": "line 1: the line"}.items():
        with pytest.raises(TfcountError, match=f"{name}.*{cause} is larger than the limit of 1 MiB"):
            FeatureFiles(tmp_path / name)


def test_an_npz_file_is_never_unpickled(tmp_path):
    np.savez(tmp_path / "1.npz", x=np.array([{}], object), boxes=np.zeros((1, 4)), image_w=1, image_h=1)
    with pytest.raises(TfcountError, match=r"1\.npz: damaged"):
        FeatureFiles(tmp_path)


def test_memory_does_not_grow_with_the_file(tmp_path):
    row = tsv_row("", *random_regions(0, 36, 256))
    (tmp_path / "a.tsv").write_text("\n".join(f"{index}{row}" for index in range(400)))
    tracemalloc.start()
    files = FeatureFiles(tmp_path / "a.tsv")
    total = sum(len(files(str(index)).features) for index in range(400))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert total == 400 * 36 and peak < (tmp_path / "a.tsv").stat().st_size / 10


def test_two_images_never_share_features(tmp_path):
    features, boxes = random_regions(0)
    np.savez(tmp_path / "_DSC1.npz", x=features, boxes=boxes, image_w=200, image_h=100)
    with pytest.raises(TfcountError, match=r"_DSC1\.npz: fits both a/_DSC1\.jpg and b/_DSC1\.jpg"):
        FeatureFiles(tmp_path).order(["a/_DSC1.jpg", "b/_DSC1.jpg"])


def test_a_zip_s_list_of_files_is_read_once(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for index in range(3):
            features, boxes = random_regions(index)
            with archive.open(f"wrapper/{index}.npz", "w") as file:
                np.savez(file, x=features, boxes=boxes, image_w=200, image_h=100)
    opened, real = [], zipfile.ZipFile
    monkeypatch.setattr(zipfile, "ZipFile", lambda file, **options: opened.append(file) or real(file, **options))
    files = FeatureFiles(tmp_path / "all.zip")
    for index in range(3):
        assert_holds(files(f"photos/{index}.jpg"), *random_regions(index))
    assert opened.count(tmp_path / "all.zip") == 1


def test_real_npz_files_equal_their_tsv(real_data):
    folder = real_data / "formats/bottom_up"
    tsv, paths = FeatureFiles(folder / "features_36.tsv"), sorted(folder.glob("*.npz"))
    assert len(paths) == 3
    for path in paths:
        first, second = tsv(path.stem), FeatureFiles(path)(path.stem)
        assert first.features.shape == (36, 2048) and first.size == second.size
        np.testing.assert_array_equal(first.features, second.features)
        np.testing.assert_allclose(first.boxes, second.boxes, atol=1e-6)
