import numpy as np
import pytest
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
    drawn = draw_boxes(pixels, [[0, 0, width, height], [0, 0, 0.1, 0.1]], caption)
    assert drawn.width == width and drawn.height > height


@pytest.mark.parametrize("ground", [0, 255, (0, 229, 255)])
def test_hundreds_of_objects_get_dots_that_show_on_any_ground(ground):
    pixels = np.full((400, 600, 3), ground, np.uint8)
    boxes = [[20 * x, 20 * y, 20 * x + 16, 20 * y + 16] for x, y in np.ndindex(30, 20)]
    drawn = np.asarray(draw_boxes(pixels, boxes, "pill: 600", ["How many pills?"]))
    covered = [np.any(drawn[y0:y1, x0:x1] != ground, axis=-1).mean() for x0, y0, x1, y1 in boxes]
    assert min(covered) > 0.03 and max(covered) < 0.25
    assert len(drawn) > 400 and drawn[400:].any()


def test_the_text_takes_a_free_corner():
    drawn = np.asarray(draw_boxes(np.full((300, 400, 3), 128, np.uint8), [[10, 240, 120, 298]], "dog: 1"))
    assert drawn.shape == (300, 400, 3)
    assert (drawn[250:290, 20:110] == 128).all() and (drawn[285:, 360:] != 128).any()


@pytest.mark.parametrize("number", [3, 100])
def test_only_doubtful_objects_are_marked(number):
    boxes = [[30 + 40 * x, 30 + 40 * y, 60 + 40 * x, 60 + 40 * y] for y, x in np.ndindex(10, 10)][:number]
    drawn = np.asarray(draw_boxes(np.zeros((600, 600, 3), np.uint8), boxes, "", scores=[0.6] + [0.9] * (number - 1)))
    rows, columns = np.nonzero(np.all(drawn[:480] == (255, 0, 200), axis=-1))
    assert len(rows) and rows.max() < 70 and columns.max() < 70


def test_each_kind_of_a_list_has_one_colour():
    boxes, labels = [[x, 60, x + 50, 120] for x in (10, 100, 190)], ["dog", "cat", "dog"]
    drawn = np.asarray(draw_boxes(np.zeros((300, 300, 3), np.uint8), boxes, "", (), ["cat", "dog"], labels))
    first, second, third = (tuple(drawn[90, box[2]]) for box in boxes)
    assert first == third != second
