import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tfcount.drawing.numbered_boxes import draw_boxes


def test_boxes_are_outlined_in_their_own_colours():
    pixels = np.full((200, 300, 3), 128, np.uint8)
    drawn = np.asarray(draw_boxes(pixels, [[30, 40, 100, 120], [150, 40, 280, 160]], "dog: 2"))
    assert len({tuple(drawn[80, x]) for x in (30, 65, 150)}) == 3
    assert tuple(drawn[80, 30]) == tuple(drawn[80, 100]) == tuple(drawn[120, 65])
    assert (pixels == 128).all()


def test_the_numbers_of_boxes_in_one_place_all_show():
    pixels, box = np.zeros((200, 300, 3), np.uint8), [100, 60, 200, 140]
    painted = [np.asarray(draw_boxes(pixels, [box] * number, "")).any(axis=-1).sum() for number in (1, 2, 3)]
    assert min(np.diff(painted)) > 50


@given(height=st.integers(1, 40), width=st.integers(1, 40), caption=st.text("a猫é=<: 1"))
def test_any_size_and_caption_can_be_drawn(height, width, caption):
    pixels = np.zeros((height, width, 3), np.uint8)
    assert draw_boxes(pixels, [[0, 0, width, height], [0, 0, 0.1, 0.1]], caption).size == (width, height)


def test_hundreds_of_boxes_leave_their_objects_visible():
    boxes = [[20 * x, 20 * y, 20 * x + 16, 20 * y + 16] for x, y in np.ndindex(30, 20)]
    drawn = np.asarray(draw_boxes(np.zeros((480, 640, 3), np.uint8), boxes, "pill: 600", ["How many pills?"]))
    assert all(drawn[y0, x0].any() and not drawn[y0 + 2 : y1 - 1, x0 + 2 : x1 - 1].any() for x0, y0, x1, y1 in boxes)


def test_each_kind_of_a_list_has_one_colour():
    boxes, labels = [[x, 60, x + 50, 120] for x in (10, 100, 190)], ["dog", "cat", "dog"]
    drawn = np.asarray(draw_boxes(np.zeros((300, 300, 3), np.uint8), boxes, "", (), ["cat", "dog"], labels))
    first, second, third = (tuple(drawn[90, box[2]]) for box in boxes)
    assert first == third != second
