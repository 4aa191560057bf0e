"""Labels that would teach a wrong model without anybody seeing why."""

import json

import pytest

from tests.formats.test_label_folders import BOX, ROW, read, voc, voc_object, write
from tfcount import TfcountError
from tfcount.formats import caption_splits
from tfcount.formats.captions import Entry
from tfcount.formats.coco_ids import CocoIds
from tfcount.formats.questions import read_questions

CAT = {"cats": [BOX]}


def write_coco(folder, boxes, names=("cat",), size=(200, 100), file_name="a.jpg"):
    content = {"images": [{"id": 7, "file_name": file_name, "width": size[0], "height": size[1]}]}
    content["categories"] = [{"id": at, "name": name, "supercategory": "cats"} for at, name in enumerate(names)]
    content["annotations"] = [{"image_id": 7, "category_id": id, "bbox": box} for id, *box in boxes]
    write(folder, {"c.json": json.dumps(content), "a.jpg": None})
    return folder / "c.json"


@pytest.mark.parametrize(
    ("photograph", "label"),
    [("my tree", "my%20tree"), ("tray#2", "tray_2"), ("Été (1)", "ete_1"), ("IMG 5", "img5"), ("a", "a.jpg")],
)
def test_a_label_file_whose_name_was_changed_is_matched(tmp_path, photograph, label):
    files = {"classes.txt": "cat", f"labels/{label}.txt": f"0 {ROW}", "labels/z.txt": f"0 {ROW}"}
    write(tmp_path, files | dict.fromkeys(f"images/{name}.jpg" for name in (photograph, "z", "empty")))
    expected = {f"{photograph}.jpg": CAT, "z.jpg": CAT, "empty.jpg": {"cats": []}}
    assert read(tmp_path, tmp_path / "images") == (expected, [])


@pytest.mark.parametrize("photographs", [["tray#2", "tray+2"], ["other"], ["tray_2_1"]])
def test_while_a_label_file_is_unmatched_nothing_is_taken_as_empty(tmp_path, photographs):
    files = {"classes.txt": "cat", "tray_2.txt": f"0 {ROW}", "z.txt": f"0 {ROW}"}
    write(tmp_path, files | dict.fromkeys(f"{name}.jpg" for name in (*photographs, "z")))
    found, skipped = read(tmp_path, tmp_path)
    assert found == {"z.jpg": CAT} and all("tray_2.txt" in own.detail for own in skipped)


@pytest.mark.parametrize(
    "rows",
    [
        [f"0 {ROW}"] * 2,
        [f"0 {ROW} 0.91 1"],
        [f"0 {ROW} 0.91 17", f"0 {ROW} 0.5 3"],
        ["0 0.2 0.1 0.3 0.3 0.2 0.5 0.1 0.3 0.91 17"],
        ["0 0.2 0.1 0.3 0.3 0.2 0.5 0.1 0.3 0.91 1"],
        [f"0 {ROW} 0.91 1.0", f"0 {ROW} 0.5"],
    ],
)
def test_repeated_rows_and_a_trackers_rows(tmp_path, rows):
    write(tmp_path, {"classes.txt": "cat", "a.txt": "\n".join(rows), "a.jpg": None})
    assert read(tmp_path, tmp_path) == ({"a.jpg": CAT}, [])


def test_a_box_that_was_dragged_backwards_or_listed_twice(tmp_path):
    write(tmp_path, {"a.xml": voc(voc_object(corners=(60, 50, 21, 11)))})
    coco = write_coco(tmp_path, [(0, 60, 50, -40, -40), (0, 20, 10, 40, 40)])
    assert read(coco, tmp_path) == read(tmp_path, tmp_path) == ({"a.jpg": CAT}, [])


def test_a_listed_size_is_that_of_the_photograph_or_of_its_original(tmp_path):
    assert read(write_coco(tmp_path, [(0, 40, 20, 80, 80)], size=(400, 200)), tmp_path) == ({"a.jpg": CAT}, [])
    with pytest.raises(TfcountError, match="listed as 300x100, and is 200x100"):
        read(write_coco(tmp_path, [(0, 20, 10, 40, 40)], size=(300, 100)), tmp_path)


@pytest.mark.parametrize("name", ["", " _"])
def test_a_class_without_a_name_is_skipped_and_reported(tmp_path, name):
    found, (skipped,) = read(write_coco(tmp_path, [(0, 20, 10, 40, 40), (1, 0, 0, 9, 9)], ("cat", name)), tmp_path)
    assert found == {"a.jpg": CAT} and "the class 1 has no name" in skipped.detail


def test_results_take_their_ids_from_whatever_prepare_reads(tmp_path):
    ids = CocoIds(write_coco(tmp_path, [(1, 0, 0, 9, 9)], ("cats", "cat"), file_name="/data/upload/3/0a1b2c3d-a.jpg"))
    assert (ids.images({"in/a.jpg": ""})["in/a.jpg"].id, ids.categories({"cats": ""})) == (7, {"cats": 1})


@pytest.mark.parametrize("key", ["val", "validation", "test"])
def test_a_held_out_split_is_used_only_if_it_is_asked_for(tmp_path, key):
    files = {"data.yaml": f"train: images/first\n{key}: images/second\nnames: [cat]"}
    for folder in ("first", "second"):
        files |= {f"images/{folder}/a.jpg": None, f"labels/{folder}/a.txt": f"0 {ROW}"}
    write(tmp_path, files)
    found = [list(read(tmp_path, tmp_path / "images", split)[0]) for split in (None, key, "all")]
    assert found == [["first/a.jpg"], ["second/a.jpg"], ["first/a.jpg", "second/a.jpg"]]


@pytest.mark.parametrize("held", ["test", "Testing", "test_set", "test-dev", "eval", "holdout"])
@pytest.mark.parametrize("stated", ["", "train: train/images", "train: /content/train.txt\ntest: /content/test.txt"])
def test_also_where_only_its_folder_says_so(tmp_path, held, stated):
    files = {"data.yaml": f"{stated}\nnames: [cat]"}
    for folder in ("train", held):
        files |= {f"{folder}/images/a.jpg": None, f"{folder}/labels/a.txt": f"0 {ROW}"}
    write(tmp_path, files)
    assert list(read(tmp_path / "data.yaml", tmp_path)[0]) == ["train/images/a.jpg"]


def test_also_where_its_list_lies_beside_the_labels_or_a_coco_file_has_it(tmp_path):
    files = {f"Annotations/{name}.xml": voc(voc_object()) for name in "ab"} | {"ImageSets/Main/test.txt": "b"}
    write(tmp_path, files | dict.fromkeys(("JPEGImages/a.jpg", "JPEGImages/b.jpg", "x/train/a.jpg", "x/test/b.jpg")))
    assert list(read(tmp_path / "Annotations", tmp_path / "JPEGImages")[0]) == ["a.jpg"]
    content = json.loads((coco := write_coco(tmp_path, [(0, 20, 10, 40, 40)], file_name="train/a.jpg")).read_text())
    content["images"].append(content["images"][0] | {"id": 8, "file_name": "test/b.jpg"})
    coco.write_text(json.dumps(content))
    found = [list(read(coco, tmp_path / "x", split)[0]) for split in (None, "test", "all")]
    assert found == [["train/a.jpg"], ["test/b.jpg"], ["train/a.jpg", "test/b.jpg"]]


def test_a_list_finds_a_changed_name_and_hides_no_unmatched_one(tmp_path):
    files = {"classes.txt": "cat", "train.txt": "./images/z.jpg\n./images/y.jpg", "test.txt": "./images/tray#2.jpg"}
    files |= {f"labels/{name}.txt": f"0 {ROW}" for name in ("tray_2", "z", "y_jpg.rf.abc")}
    write(tmp_path, files | dict.fromkeys(f"images/{name}.jpg" for name in ("tray#2", "z", "y")))
    found = [read(tmp_path, tmp_path / "images", split)[0] for split in (None, "train", "test")]
    assert found == [{"z.jpg": CAT}, {"z.jpg": CAT}, {"tray#2.jpg": CAT}]


def test_that_holds_for_tables_and_captions_too(tmp_path):
    (table := tmp_path / "t.csv").write_text("image,question,count,split\na,cats,1,train\nb,cats,1,Test\nc,cats,1,\n")
    assert [[own.image for own in read_questions(table, split)] for split in (None, "all")] == [["a", "c"], list("abc")]
    entries = [Entry("", split, "A cat", None, split) for split in ("train", "restval", "val", "test")]
    assert caption_splits.select(entries, table, None, True)[0] == entries[:2]
    with pytest.raises(TfcountError, match="splits test, val"):
        caption_splits.select(entries[2:], table, None, True)
