import numpy as np

from tfcount.drawing.shaded_regions import PolicySteps, RankedSteps, draw_steps, draw_weights

GREY = np.full((100, 200, 3), 128, np.uint8)
BOXES = np.array([[0.1, 0.1, 0.4, 0.5], [0.6, 0.1, 0.9, 0.5]])
STEPS = PolicySteps(BOXES, np.array([0]), np.log([6.0, 3, 1]), np.log([[1, 1 / 3], [1, 1]]))


def test_chances_by_hand():
    np.testing.assert_allclose([np.append(*STEPS.after(step)) for step in (0, 1)], [[0.6, 0.3, 0.1], [0, 0.5, 0.5]])
    ranked = RankedSteps(BOXES, np.array([0]), np.array([0.9, 0.2]), np.array([0.1, 0.7, 0.2]))
    np.testing.assert_allclose([np.append(*ranked.after(step)) for step in (0, 1)], [[0.9, 0.2, 0.1], [0, 0.2, 0.7]])


def test_a_heavier_region_is_pinker():
    red = np.asarray(draw_weights(GREY, BOXES * (200, 100, 200, 100), [0.9, 0.2], "dog: 1"))[30, :, 0]
    assert red[50] > red[150] > red[100] == 128


def test_a_box_is_blue_only_once_it_is_counted():
    sheet = np.asarray(draw_steps(GREY, STEPS, "dog: 1"))
    before, after = np.array_split(np.all(sheet == (0, 114, 255), axis=-1), 2, axis=1)
    assert not before.any() and after[:, :200].any() and not after[:, 200:].any()
