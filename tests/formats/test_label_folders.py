import numpy as np
import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from tests.support.sample_files import write_json, write_photograph
from tfcount import TfcountError
from tfcount.counting.data.box_questions import read_instances
from tfcount.formats import region_descriptions
from tfcount.formats.photographs import Photographs
from tfcount.records.record_folder import RecordFolder

CLASSES = ("cat", "dog", "fox")
BOX, ROW = (0.1, 0.1, 0.3, 0.5), "0.2 0.3 0.2 0.4"


def write(folder, files):
    """A file without text is a photograph of 200 by 100."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_photograph(folder / name) if text is None else (folder / name).write_text(text, "utf-8")


def voc_object(name="cat", corners=(21, 11, 60, 50), more=""):
    box = "".join(
        f"<{tag}>{value}</{tag}>" for tag, value in zip(("xmin", "ymin", "xmax", "ymax"), corners, strict=True)
    )
    return f"<object>{more}<name>{name}</name><bndbox>{box}</bndbox></object>"


def voc(*objects, name="", size=(200, 100)):
    sides = f"<size><width>{size[0]}</width><height>{size[1]}</height></size>"
    return f"<annotation><filename>{name}</filename>{sides}{''.join(objects)}</annotation>"


def read(labels, images, split=None):
    """Returns what each image has of each class that is asked about, and what is skipped."""
    questions, skipped = read_instances(labels, 9, 0, split, Photographs(images))
    found = {}
    for question in questions:
        boxes = [tuple(box) for box in np.round(question.boxes, 6).tolist()]
        found.setdefault(question.image, {})[question.text.split()[2]] = boxes
    return found, skipped


def write_each_format(folder, images):
    """`images` holds each photograph's objects, as a class's number, x, y, width and height."""
    files, annotations = {"yolo/classes.txt": "\n".join(CLASSES)}, []
    for n, objects in enumerate(images):
        files[f"photos/{n}.jpg"] = None
        rows = (f"{c} {(x + w / 2) / 200} {(y + h / 2) / 100} {w / 200} {h / 100}" for c, x, y, w, h in objects)
        files[f"yolo/{n}.txt"] = "\n".join(rows)
        files[f"voc/{n}.xml"] = voc(
            *(voc_object(CLASSES[c], (x + 1, y + 1, x + w, y + h)) for c, x, y, w, h in objects)
        )
        annotations += [{"image_id": n, "category_id": c, "bbox": box} for c, *box in objects]
    write(folder, files)
    listed = [{"id": n, "file_name": f"{n}.jpg", "width": 200, "height": 100} for n in range(len(images))]
    categories = [{"id": n, "name": name} for n, name in enumerate(CLASSES)]
    write_json(folder / "coco.json", {"images": listed, "categories": categories, "annotations": annotations})
    return [folder / name for name in ("coco.json", "yolo", "voc")]


OBJECT = st.tuples(st.integers(0, 2), st.integers(0, 150), st.integers(0, 80), st.integers(2, 50), st.integers(2, 20))
ONE_OF_EACH = [(number, 20, 10, 40, 40) for number in range(3)]


@seed(0)
@settings(deadline=None, max_examples=25)
@given(st.lists(st.lists(OBJECT, max_size=4), max_size=4))
def test_the_three_formats_give_the_same_questions(tmp_path_factory, images):
    folder = tmp_path_factory.mktemp("labels")
    files = write_each_format(folder, [ONE_OF_EACH, *images])
    (coco, _), *others = (read_instances(file, 1, 0, photographs=Photographs(folder / "photos")) for file in files)
    for questions, skipped in others:
        assert ([(q.image, q.text, q.count) for q in questions], skipped) == (
            [(q.image, q.text, q.count) for q in coco],
            [],
        )
        np.testing.assert_allclose(*([box for q in own for box in q.boxes] for own in (questions, coco)), atol=1e-9)


def test_each_format_describes_regions(tmp_path):
    for file in write_each_format(tmp_path, [ONE_OF_EACH]):
        (captions,) = region_descriptions.read(file, ["0.jpg"])[0].values()
        assert [(one.text, one.box) for one in captions] == [(name, pytest.approx(BOX)) for name in CLASSES]


def test_a_folder_is_prepared_from_photographs_and_again_from_its_records(cli, tiny_config_file, tmp_path):
    _, yolo, xml = write_each_format(tmp_path, [ONE_OF_EACH, ONE_OF_EACH[:1]])
    (yolo / "1.txt").write_text("0 0.5 0.5")
    for name, labels, source in (
        ("first", yolo, f"--images={tmp_path}/photos"),
        ("second", xml, f"--features={tmp_path}/first"),
    ):
        run = cli(
            "prepare",
            "boxes",
            f"--annotations={labels}",
            source,
            f"--config={tiny_config_file}",
            f"--output={tmp_path / name}",
        )
        assert run.status == 0 and "about 2 images" in run.out, run.err
    (skipped,) = RecordFolder.open(tmp_path / "first").manifest["skipped"]
    assert "1.txt, line 1: expected 4 numbers" in skipped["detail"]


LAYOUTS = {
    "roboflow": (
        "{}/images",
        "{}/labels",
        {"data.yaml": "train: ../train/images\nval: ../valid/images\nnames: [cat, dog]"},
    ),
    "ultralytics": (
        "images/{}",
        "labels/{}",
        {
            "pets.yml": "path: /content/pets\ntrain: images/train\nval: [/content/pets/images/valid]\n"
            "test:\nnames:\n  1: dog\n  0: cat"
        },
    ),
    "cvat": (
        "obj_{}_data",
        "obj_{}_data",
        {
            "obj.names": "cat\r\ndog\r\n",
            "train.txt": "data/obj_train_data/a.jpg",
            "valid.txt": "data/obj_valid_data/a.jpg\ndata/obj_valid_data/b.jpg",
        },
    ),
    "side by side": (
        "{}",
        "{}",
        {"train/classes.txt": "cat\ndog", "valid/classes.txt": "cat\ndog", "README.txt": "Pets"},
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_yolo_layouts_and_their_splits(tmp_path, layout):
    images, labels, files = LAYOUTS[layout]
    train, valid = images.format("train"), images.format("valid")
    write(tmp_path, files | dict.fromkeys([f"{train}/a.jpg", f"{valid}/a.jpg", f"{valid}/b.jpg"]))
    write(tmp_path, {f"{labels.format('train')}/a.txt": f"0 {ROW}", f"{labels.format('valid')}/a.txt": f"1 {ROW}\n\n"})
    cat, dog, empty = {"cats": [BOX], "dogs": []}, {"cats": [], "dogs": [BOX]}, {"cats": [], "dogs": []}
    everything = {f"{train}/a.jpg": cat, f"{valid}/a.jpg": dog, f"{valid}/b.jpg": empty}
    assert read(tmp_path, tmp_path, "all") == (everything, [])
    assert read(tmp_path, tmp_path / valid) == ({"a.jpg": dog, "b.jpg": empty}, [])
    assert read(tmp_path, tmp_path, "train") == read(tmp_path, tmp_path) == ({f"{train}/a.jpg": cat}, [])
    assert read(tmp_path, tmp_path / valid, "dev") == ({"a.jpg": dog, "b.jpg": empty}, [])
    assert read(tmp_path / labels.format("valid"), tmp_path / valid) == ({"a.jpg": dog, "b.jpg": empty}, [])
    with pytest.raises(TfcountError, match="no photograph has its name"):
        read(tmp_path, tmp_path / valid, "train")
    with pytest.raises(TfcountError, match=r"no such split in .*its splits are train, val"):
        read(tmp_path, tmp_path, "test")


def test_a_folder_that_nobody_labelled_is_not_taken_as_empty(tmp_path):
    files = {"data.yaml": "names: [cat]", "labels/train/a.txt": f"0 {ROW}", "labels/val/.keep": ""}
    write(tmp_path, files | dict.fromkeys(["images/train/a.jpg", "images/val/b.jpg", "images/test/c.jpg"]))
    found, (skipped,) = read(tmp_path / "data.yaml", tmp_path / "images", "all")
    assert found == {"train/a.jpg": {"cats": [BOX]}, "val/b.jpg": {"cats": []}} and "test/c.jpg" in skipped.detail


@pytest.mark.parametrize(
    ("row", "header"),
    [
        (f"0.0\t{ROW} 0.9", ""),
        (f"0 {ROW} 17", ""),
        ("0 0.1 0.1 0.3 0.2 0.2 0.5", ""),
        ("0 0.2 0.1 0.3 0.3 0.2 0.5 0.1 0.3", ""),
        ("0 0.2 0.1 0.3 0.3 0.2 0.5 0.1 0.3 17", ""),
        (f"0 {ROW} 0.2 0.2 2 0 0 0", "kpt_shape: [2, 3]"),
    ],
    ids=["confidence", "track", "polygon", "oriented", "oriented track", "pose"],
)
def test_each_kind_of_yolo_row(tmp_path, row, header):
    write(tmp_path, {"data.yaml": f"{header}\nnames: [cat]", "a.txt": f"\ufeff{row}", "a.jpg": None})
    assert read(tmp_path, tmp_path) == ({"a.jpg": {"cats": [BOX]}}, [])


@pytest.mark.parametrize(
    ("row", "cause", "left"),
    [
        ("0 0.2 0.3", "expected 4 numbers", {"dogs": []}),
        ("0 40 30 40 40", "YOLO's values are in 0-1", {"dogs": []}),
        ("0 0,2 0,3 0,2 0,4", "each value must be a number, not '0,2'", {"dogs": []}),
        (f"7 {ROW}", "classes.txt has no class 7", None),
        (f"cat {ROW}", "the class must be a number", None),
    ],
)
def test_a_bad_yolo_row_leaves_no_lower_count(tmp_path, row, cause, left):
    files = {"classes.txt": "cat\ndog", "a.txt": f"0 {ROW}\n{row}", "b.txt": f"0 {ROW}"}
    write(tmp_path, files | {"a.jpg": None, "b.jpg": None})
    found, (skipped,) = read(tmp_path, tmp_path)
    assert found.get("a.jpg") == left and "a.txt, line 2: " in skipped.detail and cause in skipped.detail


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.txt": ""}, "no data.yaml, classes.txt or obj.names"),
        ({"a.txt": "", "classes.txt": "cat", "data.yaml": "names: [dog]"}, "name different classes"),
        ({"a.txt": "", "classes.txt": "cat", "notes.json": '{"categories": [{"id": 1, "name": "cat"}]}'}, "different"),
        ({"a.txt": "", "data.yaml": "nc: 1\nnames: [cat"}, "data.yaml, line 2: not valid YAML"),
        ({"a.txt": "", "data.yaml": "names: " + "[" * 2000}, "nested too deeply"),
        ({"a.txt": "", "data.yaml": "names: cat"}, "data.yaml, names: expected"),
        ({"a.txt": "", "a.xml": voc()}, "both Pascal VOC and YOLO"),
        ({"_annotations.coco.json": "{}"}, "coco.json is a COCO file, name that"),
        ({"a.xml": "<annotations/>"}, "a.xml: not Pascal VOC"),
        ({"a.xml": '<!DOCTYPE a [<!ENTITY b "c">]><annotation/>'}, "a.xml: it declares XML entities"),
        ({"a.xml": voc(voc_object(corners=(0.1, 0.1, 0.3, 0.5)))}, "a.xml: a box of a.jpg is in 0-1"),
        ({"a.xml": voc(voc_object()), "a.png": None}, "a.xml: it fits both a.jpg and a.png"),
    ],
)
def test_a_folder_that_cannot_be_used_is_explained(tmp_path, files, message):
    write(folder := tmp_path / "one/two/three", files | {"a.jpg": None})
    with pytest.raises(TfcountError, match=message):
        read(folder, folder)


def test_voc_as_people_have_it(tmp_path):
    part = voc_object("paw").replace("object>", "part>").replace("21", "31")
    rotation = "<attributes><attribute><name>rotation</name><value>90</value></attribute></attributes>"
    labels = {
        "parts": voc(voc_object(more=part), voc_object(corners=(1, 1, 20, 10), more="<difficult>1</difficult>")),
        "stale": voc(voc_object(), name="parts.jpg"),
        "no size": voc(voc_object(corners=(21.0, 11, 60, "50.0")), size=(0, 0)),
        "renamed": voc(voc_object(corners=(21, 21, 60, 40), more=rotation), name="C:\\photos\\other.jpg"),
        "orphan": voc(voc_object(), name="stale.jpg"),
        "bad box": voc(voc_object(), voc_object(corners=(1, 1, 9, ""))),
        "cut": voc(voc_object())[:-5],
    }
    write(tmp_path, {f"Annotations/{name}.xml": text for name, text in labels.items()})
    names = ("parts", "stale", "no size", "other", "bad box", "cut", "unlabelled")
    write(tmp_path, {f"JPEGImages/{name}.jpg": None for name in names} | {"ImageSets/Main/val.txt": "stale\n"})
    found, skipped = read(tmp_path, tmp_path / "JPEGImages", "all")
    boxes = {"parts": [BOX, (0, 0, 0.1, 0.1)], "stale": [BOX], "no size": [BOX], "other": [(0.15, 0.1, 0.25, 0.5)]}
    assert found == {f"{name}.jpg": {"cats": own} for name, own in boxes.items()}
    assert [one.reason for one in skipped] == ["bad annotation", "bad annotation", "no photograph", "no label file"]
    assert read(tmp_path, tmp_path, "val") == ({"JPEGImages/stale.jpg": {"cats": [BOX]}}, [])
