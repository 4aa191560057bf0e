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


def test_that_holds_for_tables_and_captions_too(tmp_path):
    (table := tmp_path / "t.csv").write_text("image,question,count,split\na,cats,1,train\nb,cats,1,Test\nc,cats,1,\n")
    assert [[own.image for own in read_questions(table, split)] for split in (None, "all")] == [["a", "c"], list("abc")]
    entries = [Entry("", split, "A cat", None, split) for split in ("train", "restval", "val", "test")]
    assert caption_splits.select(entries, table, None, True)[0] == entries[:2]
    with pytest.raises(TfcountError, match="splits test, val"):
        caption_splits.select(entries[2:], table, None, True)
