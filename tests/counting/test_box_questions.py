import json

import pytest

from tests.support.sample_files import write_json, zip_up
from tfcount import TfcountError
from tfcount.counting.box_questions import read_instances
from tfcount.formats.coco import read_objects
from tfcount.formats.examples import Question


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


@pytest.mark.parametrize(
    ("section", "field", "value", "message"),
    [
        ("annotations", "bbox", [1, 2, 3], r"annotations\[0\].bbox: expected `array` of length 4"),
        ("annotations", "bbox", [1, 2, 3, float("nan")], r"annotations\[0\].bbox\[3\]: expected `float`"),
        ("annotations", "image_id", 8, r"annotations\[0\] has the unknown image_id 8"),
        ("images", "width", 0, r"images\[0\].width: expected `float` > 0"),
        ("images", "file_name", None, r"images\[0\].file_name: expected `str`, got `null`"),
        ("categories", "id", 1, r"categories\[1\] repeats the id 1"),
    ],
)
def test_a_bad_entry_is_named(tmp_path, instances, section, field, value, message):
    instances[section][0][field] = value
    with pytest.raises(TfcountError, match=f"instances.json[:,] {message}"):
        read(tmp_path, instances)


def test_a_zipped_file_is_read_as_the_plain_one(tmp_path, instances):
    plain = read_objects(file := write_json(tmp_path / "instances.json", instances))
    assert plain and read_objects(zip_up(file)) == plain
