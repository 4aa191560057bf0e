import numpy as np
import pytest
from matplotlib import font_manager

from tfcount.drawing import fonts
from tfcount.drawing.numbered_boxes import draw_boxes


def drawn(caption):
    return np.asarray(draw_boxes(np.zeros((100, 300, 3), np.uint8), [], caption))


@pytest.mark.parametrize(("one", "other"), [("é", "è"), ("ж", "щ"), ("猫", "狗")])
def test_different_letters_are_not_drawn_as_the_same_empty_box(one, other):
    assert not np.array_equal(drawn(one), drawn(other))


def test_an_accent_is_drawn_alike_in_either_unicode_form():
    np.testing.assert_array_equal(drawn("caf\u00e9"), drawn("cafe\u0301"))


def test_a_letter_that_no_font_has_is_spelled_as_its_code(monkeypatch):
    monkeypatch.setattr(font_manager, "findSystemFonts", list)
    assert fonts.lettered("é 鼠", 12)[0] == "é <U+9F20>"
