import pytest

from tfcount.formats.image_names import Finder


def test_a_name_that_could_be_two_images_is_neither():
    find = Finder(["a/1.jpg", "b/1.jpg", "COCO_train2014_000000000002.jpg"])
    assert [find(name) for name in ("1.jpg", "b/1.png", "2", "VG_100K/2.jpg")] == [
        *(None, "b/1.jpg", "COCO_train2014_000000000002.jpg", None)
    ]


@pytest.mark.parametrize(
    ("stored", "asked", "fits"),
    [
        ("cam1/0001.npz", "cam2/0001.jpg", False),
        ("0001.npz", "1.jpg", False),
        ("cam1/0001.npz", "photos/cam1/0001.jpg", True),
        ("cam1/0001.npz", "0001.jpg", True),
        ("features/9.npz", "train2014/COCO_train2014_000000000009.jpg", True),
        ("images2/2345678.jpg", "VG_100K_2/2345678.jpg", True),
    ],
)
def test_a_folder_tells_images_apart_unless_their_names_are_public(stored, asked, fits):
    assert Finder([stored])(asked) == (stored if fits else None)


@pytest.mark.parametrize(
    ("name", "found"),
    [
        ("cam1/7.jpg", ["cam1/7.jpg"]),
        ("/photos/cam1/7.jpg", ["cam1/7.jpg"]),
        ("7", ["cam1/7.jpg"]),
        ("70", ["cam1/7.jpg"]),
        ("cam2/7.jpg", []),
        ("cam2/7", []),
        ("cam2/70", []),
        ("7.png", []),
        ("None", []),
        ("a.jpg", ["data/val/a.jpg"]),
        ("../val/a.jpg", ["data/val/a.jpg"]),
        ("a", ["data/val/a.jpg", "data/val/a.png"]),
        ("images/COCO_val2014_000000000009.jpg", ["val2014/COCO_val2014_000000000009.jpg"]),
    ],
)
def test_a_spelling_finds_no_image_of_another_folder(name, found):
    names = ["cam1/7.jpg", "data/val/a.jpg", "data/val/a.png", "val2014/COCO_val2014_000000000009.jpg"]
    assert Finder(names, {"cam1/7.jpg": 70}).by_spelling(name) == found


def test_the_longest_ending_wins():
    find = Finder(["7.jpg", "cam1/7.jpg"]).by_ending
    assert [find(path) for path in ("/a/cam1/7.jpg", "cam2/7.jpg", "7.png")] == ["cam1/7.jpg", "7.jpg", None]
