from tfcount.wording import quantity


def test_only_one_is_singular():
    assert [quantity(number, "image") for number in (0, 1, 2, 11)] == ["0 images", "1 image", "2 images", "11 images"]
    assert [quantity(number, "box", "boxes") for number in (1, 2)] == ["1 box", "2 boxes"]
