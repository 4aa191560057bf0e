import json
import unicodedata

import numpy as np
import pytest

from tests.support.sample_files import write_json, write_photograph, zip_up
from tfcount import TfcountError
from tfcount.counting.data.box_questions import read_instances
from tfcount.formats.boxes.reader import read_objects
from tfcount.formats.examples import Question
from tfcount.formats.photographs import Photographs


@pytest.fixture
def instances():
    return {
        "images": [{"id": 7, "file_name": "a.jpg", "width": 200, "height": 100}],
        "categories": [{"id": index, "name": name} for index, name in enumerate(["knife", "person", "bus", "skis"])],
        "annotations": [
            {"image_id": 7, "category_id": 0, "bbox": [20, 10, 40, 40]},
            {"image_id": 7, "category_id": 0, "bbox": [150, 50, 100, 50]},
            {"image_id": 7, "category_id": 1, "bbox": [0, 0, 10, 10]},
            {"image_id": 7, "category_id": 1, "bbox": [0, 0, 90, 90], "iscrowd": 1},
        ],
    }


def read(tmp_path, instances, absent_per_image=9):
    (tmp_path / "instances.json").write_text(json.dumps(instances))
    return read_instances(tmp_path / "instances.json", absent_per_image, seed=0)


def test_present_and_absent_classes_are_asked_about_and_crowds_are_not(tmp_path, instances):
    questions, skipped = read(tmp_path, instances)
    assert questions == [
        Question("a.jpg", "How many knives are there?", 2, boxes=((0.1, 0.1, 0.3, 0.5), (0.75, 0.5, 1, 1))),
        Question("a.jpg", "How many buses are there?", 0, boxes=()),
        Question("a.jpg", "How many skis are there?", 0, boxes=()),
    ]
    assert [entry.reason for entry in skipped] == ["crowd"]
    assert [question.count for question in read(tmp_path, instances, absent_per_image=1)[0]] == [2, 0]


def counted(questions):
    return [
        (question.text.removeprefix("How many ").removesuffix(" are there?"), question.count) for question in questions
    ]


@pytest.mark.parametrize(
    ("field", "value", "cause"),
    [
        ("bbox", [], r"bbox must be [x, y, width, height], not []."),
        ("bbox", None, "bbox is missing."),
        ("bbox", [1, 2, 3, float("nan")], "each value of bbox must be a number, not nan."),
        ("bbox", [1, 2, 3, 10**400], "each value of bbox must be a number"),
        ("attributes", {"rotation": "left"}, "rotation must be a number, not 'left'."),
    ],
)
def test_a_bad_box_leaves_its_class_neither_lower_nor_absent(tmp_path, instances, field, value, cause):
    instances["annotations"][0][field] = value
    instances["annotations"].append({"image_id": 7, "category_id": 2, "bbox": [1, 1, 9, 9]})
    questions, skipped = read(tmp_path, instances)
    assert counted(questions) == [("buses", 1), ("skis", 0)]
    assert f"instances.json, annotations[0]: {cause}" in skipped[0].detail and '"knife" in a.jpg' in skipped[0].detail


@pytest.mark.parametrize(
    ("section", "entry", "reasons", "images"),
    [
        ("annotations", {"image_id": 8, "bbox": [1, 1, 9, 9]}, ["bad annotation"], {"a.jpg"}),
        ("annotations", {"image_id": 8, "category_id": 9, "bbox": [1, 1, 9, 9]}, ["bad annotation"], {"a.jpg"}),
        ("annotations", {"image_id": 9, "category_id": 0}, ["annotation of no image"], {"a.jpg", "b.jpg"}),
        ("annotations", None, ["annotation of no image"], {"a.jpg", "b.jpg"}),
        ("images", {"id": 9}, ["bad entry of images"], {"a.jpg", "b.jpg"}),
        ("images", {"id": 9, "file_name": "./b.jpg"}, ["unclear name"] * 2, {"a.jpg"}),
        ("images", {"id": 9, "file_name": "\ud800.jpg"}, ["bad entry of images"], {"a.jpg", "b.jpg"}),
        ("categories", {"id": 9}, ["bad entry of categories"], {"a.jpg", "b.jpg"}),
    ],
)
def test_a_bad_entry_costs_no_more_than_its_image(tmp_path, instances, section, entry, reasons, images):
    instances["images"].append({"id": 8, "file_name": "b.jpg", "width": None, "height": None})
    instances[section].append(entry)
    questions, skipped = read(tmp_path, instances)
    assert ({question.image for question in questions}, [one.reason for one in skipped[1:]]) == (images, reasons)


def test_a_repeated_id_or_section_is_refused(tmp_path, instances):
    (tmp_path / "twice.json").write_text(json.dumps(instances)[:-1] + ', "annotations": []}')
    with pytest.raises(TfcountError, match='has the key "annotations" twice'):
        read_instances(tmp_path / "twice.json", 1, 0)
    instances["categories"][0]["id"] = 1
    with pytest.raises(TfcountError, match=r"instances.json: categories\[1\] repeats the id 1"):
        read(tmp_path, instances)


def test_numbers_may_be_text(tmp_path, instances):
    expected = read(tmp_path, instances)
    instances["annotations"][0] = {
        "image_id": "7",
        "category_id": 0.0,
        "bbox": [20, "10", "40.0000", 40],
        "iscrowd": "0",
    }
    instances["annotations"][3]["iscrowd"], instances["images"][0]["width"] = "1", "200"
    assert read(tmp_path, instances) == expected


@pytest.mark.parametrize(
    ("names", "plural"),
    [
        (("knife", "knife"), "knives"),
        (("Knives", "knife"), "knives"),
        (("persons", "Person"), "people"),
        (("mouse", "mice"), "mice"),
        (("stop-sign", "Stop_Signs"), "stop-signs"),
    ],
)
def test_categories_of_one_name_are_one_class(tmp_path, instances, names, plural):
    instances["categories"] = [{"id": index, "name": name} for index, name in enumerate(names)]
    del instances["annotations"][3]
    assert counted(read(tmp_path, instances)[0]) == [(plural, 3)]


@pytest.mark.parametrize("parent", ["giraffes", "giraffe", "zoo-animals"])
def test_a_parent_without_boxes_is_no_class(tmp_path, instances, parent):
    instances["categories"] = [{"id": 5, "name": parent, "supercategory": "none"}]
    instances["categories"] += [{"id": 0, "name": "giraffe", "supercategory": parent}]
    instances["categories"] += [{"id": 1, "name": "person", "supercategory": "person"}]
    del instances["annotations"][2:]
    assert counted(read(tmp_path, instances)[0]) == [("giraffes", 2), ("people", 0)]


def test_a_file_of_crowds_names_the_flag_that_counts_them(tmp_path, instances):
    for annotation in instances["annotations"]:
        annotation["iscrowd"] = 1
    with pytest.raises(TfcountError, match=r"none of its boxes can be used.*iscrowd.*--count_crowds"):
        read(tmp_path, instances)
    questions, skipped = read_instances(tmp_path / "instances.json", 0, 0, count_crowds=True)
    assert (counted(questions), skipped) == ([("knives", 2), ("people", 2)], [])


@pytest.mark.parametrize(
    ("degrees", "box"),
    [(90, (45, 30, 55, 70)), ("270", (45, 30, 55, 70)), (180, (30, 45, 70, 55)), (30, (30.18, 35.67, 69.82, 64.33))],
)
def test_a_rotated_box_gives_the_box_around_it(tmp_path, instances, degrees, box):
    instances["annotations"][0] |= {"bbox": [30, 45, 40, 10], "attributes": {"rotation": degrees}}
    found = read(tmp_path, instances)[0][0].boxes[0]
    assert np.multiply(found, (200, 100, 200, 100)) == pytest.approx(box, abs=0.01)


def test_boxes_in_fractions_are_named(tmp_path, instances):
    instances["annotations"] = [{"image_id": 7, "category_id": 0, "bbox": [0, 0, 1, 1]}]
    assert read(tmp_path, instances)[0][0].boxes == ((0, 0, 0.005, 0.01),)
    instances["annotations"].append({"image_id": 7, "category_id": 1, "bbox": [0.1, 0.2, 0.3, 0.4]})
    with pytest.raises(TfcountError, match=r"images\[0\]: a box of a.jpg is in 0-1"):
        read(tmp_path, instances)


def with_photographs(tmp_path, instances, listed, stored, size=(200, 100), orientation=1):
    """Returns the questions about the `listed` images, each with one knife, and the reasons for what is skipped."""
    names = [*listed, "good.jpg"]
    instances["images"] = [{"id": n, "file_name": name, "width": 200, "height": 100} for n, name in enumerate(names)]
    instances["annotations"] = [{"image_id": n, "category_id": 0, "bbox": [20, 10, 40, 40]} for n in range(len(names))]
    for name in stored:
        write_photograph(tmp_path / "photos" / name, size, orientation)
    write_photograph(tmp_path / "photos/good.jpg")
    file = write_json(tmp_path / "instances.json", instances)
    questions, skipped = read_instances(file, 0, 0, photographs=Photographs(tmp_path / "photos"))
    return questions[:-1], [one.reason for one in skipped]


@pytest.mark.parametrize(
    ("listed", "stored", "found", "unclear"),
    [
        (["..\\..\\media\\upload\\4\\a.jpg"], ["a.jpg", "a.png"], ["a.jpg"], 0),
        (["C:\\Users\\me\\a.jpg"], ["day1/a.jpg"], ["day1/a.jpg"], 0),
        (["/data/upload/4/0a1b2c3d-a.jpg"], ["a.jpg"], ["a.jpg"], 0),
        (["images/4/a.jpg", "b.jpg"], ["a.jpg", "default/b.jpg"], ["a.jpg", "default/b.jpg"], 0),
        (["caf\xe9/\xe9.jpg"], ["cafe\u0301/e\u0301.jpg"], ["cafe\u0301/e\u0301.jpg"], 0),
        (["../4/a.jpg"], ["day1/a.jpg", "day2/a.jpg"], [], 1),
        (["../4/a.jpg", "../5/a.jpg"], ["a.jpg"], [], 2),
        (["a.jpg", "../5/a.jpg"], ["a.jpg"], ["a.jpg", "../5/a.jpg"], 0),
        (["day1/a.jpg", "7.jpg"], ["day2/a.jpg", "000000000007.jpg"], ["day1/a.jpg", "7.jpg"], 0),
    ],
)
def test_a_name_is_matched_where_one_file_fits(tmp_path, instances, listed, stored, found, unclear):
    questions, reasons = with_photographs(tmp_path, instances, listed, stored)
    on_disk = [unicodedata.normalize("NFD", question.image) for question in questions]
    assert (on_disk, reasons) == (found, ["unclear name"] * unclear)
    assert all((tmp_path / "photos" / q.image).exists() for q in questions if found != listed and len(listed) == 1)


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif", "a.webp"])
@pytest.mark.parametrize(
    ("size", "orientation", "is_turned"),
    [((200, 100), 6, True), ((100, 50), 8, True), ((100, 200), 1, True), ((100, 200), 6, False), ((64, 64), 1, False)],
)
def test_a_resized_copy_is_used_and_a_turned_one_is_not(tmp_path, instances, name, size, orientation, is_turned):
    questions, reasons = with_photographs(tmp_path, instances, [name], [name], size, orientation)
    expected = ([], ["rotated photograph"]) if is_turned else ([((0.1, 0.1, 0.3, 0.5),)], [])
    assert ([question.boxes for question in questions], reasons) == expected


def test_a_zipped_file_is_read_as_the_plain_one(tmp_path, instances):
    plain = read_objects(file := write_json(tmp_path / "instances.json", instances))
    assert plain[0] and read_objects(zip_up(file)) == plain
