"""`--output=FILE.json`, read back by pycocotools."""

import json
import shutil

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from tests.conftest import SCENES
from tfcount.cli import output
from tfcount.formats.boxes.box_classes import question_about
from tfcount.formats.coco_ids import CocoIds
from tfcount.formats.coco_results import Captions

IMAGES = [{"id": 70, "file_name": "0.png"}, {"id": 31, "file_name": "1.png"}]
CATEGORIES = [{"id": 9, "name": "Traffic_Light"}, {"id": 4, "name": "person"}]


@pytest.fixture
def here(photos, tmp_path, monkeypatch):
    """The working folder, whose `in` holds images of 60x40 and 61x40."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").mkdir()
    for name in ("0.png", "1.png"):
        shutil.copy(photos / name, tmp_path / "in")
    return tmp_path


def categories(annotations, questions):
    return CocoIds(annotations).categories(questions)


def annotate(folder, **sections):
    (folder / "truth.json").write_text(json.dumps({"info": {}, "images": IMAGES, "categories": CATEGORIES} | sections))
    return folder / "truth.json"


def test_cocoeval_finds_every_box_under_the_annotations_ids_and_sizes(cli, tiny_model, here):
    # Both files are called 0.png, and one was annotated at twice its width and three times its height.
    (here / "in/sub").mkdir()
    (here / "in/1.png").rename(here / "in/sub/0.png")
    images = [
        {**IMAGES[0], "width": 60, "height": 40},
        {"id": 31, "file_name": "sub\\0.png", "width": 122, "height": 120},
    ]
    questions = {"How many people are there?": 4, "traffic lights": 9}
    flags = [f"--model={tiny_model}", "--json", "--output=out.json", f"--annotations={annotate(here, images=images)}"]
    run = cli("count", "in", *questions, "count the persons", *flags)
    assert run.status == 0
    assert run.err.count("scaled") == run.err.count("in/sub/0.png is 61x40, and 122x120") == 1

    truth = []
    for row in run.rows:
        image, across, down = (31, 2, 3) if "sub" in row["image"] else (70, 1, 1)
        for x0, y0, x1, y1 in row["boxes"] if row["question"] in questions else ():
            box = [x0 * across, y0 * down, (x1 - x0) * across, (y1 - y0) * down]
            ids = {"id": len(truth) + 1, "image_id": image, "category_id": questions[row["question"]]}
            truth.append({**ids, "bbox": box, "area": box[2] * box[3], "iscrowd": 0})
    reference = COCO(annotate(here, images=images, annotations=truth))
    results = reference.loadRes("out.json")
    evaluation = COCOeval(reference, results, "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    assert (evaluation.stats[0], len(results.anns), len(truth)) == (pytest.approx(1), 16, 16)
    assert [entry["score"] for entry in results.imgToAnns[70]] == run.rows[0]["scores"] + run.rows[1]["scores"]


def test_a_data_set_lists_its_images_and_classes_with_each_box_once(cli, tiny_model, here):
    questions = ("dogs and cats", "How many dogs?", "people without helmets")
    run = cli("count", "in", *questions, "--json", "--output=set.COCO.json", f"--model={tiny_model}")
    coco, names = COCO(here / "set.COCO.json"), ["dog", "cat", "person not with helmets"]
    assert [own["name"] for own in coco.cats.values()] == names
    assert [(own["file_name"], own["width"]) for own in coco.imgs.values()] == [("0.png", 60), ("1.png", 61)]
    listed, _, people = run.rows[:3]
    found = [(x, y, x + width, y + height) for x, y, width, height in (own["bbox"] for own in coco.imgToAnns[1])]
    np.testing.assert_allclose(found, listed["boxes"] + people["boxes"], atol=0.011)
    assert listed["count"] and cli("count", "in", "dogs", "--output=a.coco.json", "--annotations=set.COCO.json").status


def test_without_annotations_the_ids_are_coco_s():
    images = CocoIds(None).images(dict.fromkeys(["a/COCO_val2014_000000000139.jpg", "000000000285.png", "b/7.jpg"], ""))
    assert [image.id for image in images.values()] == [139, 285, "b/7.jpg"]
    questions = dict.fromkeys(["pallets", "How many people?", "toothbrushes", "Is it red?", "red cars", "pallet"], "")
    assert list(categories(None, questions).values()) == [1001, 1, 90, 1002, 1001]


@pytest.mark.slow
def test_failed_rows_are_left_out(cli, tiny_model, here):
    (here / "in/1.png").rename(here / "in/COCO_val2014_000000000139.png")
    (here / "in/empty.png").touch()
    questions = ("pallets", "toothbrushes", "Is it red?", "red cars")
    run = cli("count", "in", *questions, f"--model={tiny_model}", "--max_count=1", "--output=new/out.JSON")
    entries = json.loads((here / "new/out.JSON").read_text())
    assert run.status == 1
    assert [(entry["image_id"], entry["category_id"], entry["subject"]) for entry in entries] == [
        (image, *category)
        for image in ("in/0.png", 139)
        for category in ((1001, "pallet"), (90, "toothbrush"), (1002, "red car"))
    ]


@pytest.mark.slow
def test_every_coco_class_gets_its_id(real_data):
    path = real_data / "coco/instances_dev.json"
    listed = json.loads(path.read_text())["categories"]
    expected = {text: c["id"] for c in listed for text in (c["name"], question_about(c["name"]))}
    for annotations in (None, path):
        assert categories(annotations, dict.fromkeys(expected, "")) == expected


def test_captions_load_once_each_and_score_as_perfect(cli, tiny_captioner, scenes, here, monkeypatch):
    images = [{"id": 10 * index, "file_name": f"{name}.png"} for index, name in enumerate(SCENES)]
    truth = [{"id": index, "image_id": 10 * index, "caption": text} for index, text in enumerate(SCENES.values())]
    (path := here / "captions.json").write_text(json.dumps({"info": {}, "images": images, "annotations": truth}))
    cli("caption", scenes, scenes / "red.png", f"--model={tiny_captioner}", "--output=a.json", f"--annotations={path}")
    assert cli("evaluate", "--predictions=a.json", f"--references={path}", "--json").rows[0]["rouge_l"] == 1
    results = COCO(path).loadRes("a.json")
    assert sorted((a["image_id"], a["caption"]) for a in results.anns.values()) == [
        (a["image_id"], a["caption"]) for a in truth
    ]


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"images": IMAGES[:1]}, "in/1.png: truth.json lists no image that is clearly this one"),
        ({"images": [*IMAGES, {"id": 5, "file_name": "./1.png"}]}, "truth.json lists 1.png more than once"),
        ({"images": [IMAGES[0], {"id": 70, "file_name": "1.png"}]}, "truth.json: images[1] repeats the id 70"),
        ({"images": [IMAGES[0], {"id": 1}]}, "in/1.png: truth.json lists no image that is clearly this one"),
        ({"categories": None}, "truth.json has no such category (it has none)"),
        ({"categories": CATEGORIES[:1]}, "every person, and truth.json has no such category (it has Traffic_Light)"),
        ({"categories": [*CATEGORIES, {"id": 5, "name": "people"}]}, "several such categories: person, people"),
    ],
)
def test_annotations_that_do_not_fit_are_refused_before_a_model_is_read(cli, here, sections, message):
    annotate(here, **sections)
    run = cli("count", "in", "people", "--model=missing", "--output=out.json", "--annotations=truth.json")
    assert (run.status, run.out, run.err.count("\n"), (here / "out.json").exists()) == (1, "", 1, False)
    assert message in run.err


def test_other_slips_are_refused_too(cli, here):
    annotate(here)
    (here / "asked.csv").write_text("image,question\n0.png,people\n1.png,dogs\n")
    table, both = ("--questions=asked.csv", "--images=in"), ("--output=out.json", "--annotations=truth.json")
    for message, *arguments in [
        ('asked.csv, line 3: "dogs" counts every dog', "count", *table, *both),
        ("this and in/0.png would both get the image_id 70", "caption", "in", "other/0.png", *both),
        ("needs --output=FILE.json", "count", *table, "--output=out.csv", both[1]),
        ("needs --output=FILE.json", "caption", "in", both[1]),
        ("one of the inputs", "count", *table, "--output=truth.json", both[1]),
        ("one of the inputs", "caption", "in", "--output=truth.json", both[1]),
        ("asked.csv, line 1: not valid JSON", "caption", "in", both[0], "--annotations=asked.csv"),
    ]:
        run = cli(*arguments, "--model=missing")
        assert (run.status != 0, run.err.count("\n"), message in run.err) == (True, 1, True), run.err


def test_earlier_results_outlive_a_mistyped_or_interrupted_run(cli, here):
    (path := here / "out.json").write_text("earlier")
    assert "out.json is left as it was" in cli("count", "typo.png", "dogs", "--output=out.json").err
    with pytest.raises(KeyboardInterrupt), output.coco_writer(path, Captions(["a.png"], None), "counted") as write:
        write({"image": "a.png", "caption": "a dog"})
        raise KeyboardInterrupt
    assert path.read_text() == "earlier"
    with output.coco_writer(path, Captions(["a.png"], None), "counted") as write:
        write({"image": "a.png", "caption": "a cat"})
    assert [own["caption"] for own in json.loads(path.read_text())] == ["a cat"]
