import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from tfcount.images.colours import colour_map


def histograms(pixels, side):
    return np.asarray(colour_map(np.asarray(pixels, np.uint8)[None], side))[0] ** 2


def test_values_worked_out_by_hand():
    pixels = np.zeros((4, 4, 3))
    pixels[0, 2] = 255, 0, 85  # On the lattice point (3, 0, 1)
    pixels[2:, :2] = 0, 17, 0  # A fifth of the way from (0, 0, 0) to (0, 1, 0)
    expected = np.zeros((2, 2, 4, 4, 4))
    expected[..., 0, 0, 0] = [[1, 0.75], [0.8, 1]]
    expected[0, 1, 3, 0, 1], expected[1, 0, 0, 1, 0] = 0.25, 0.2
    np.testing.assert_allclose(histograms(pixels, 2), expected.reshape(2, 2, 64), atol=1e-6)


@settings(max_examples=20)
@given(st.integers(0, 10**6), st.integers(5, 12), st.integers(1, 5))
def test_each_cell_sums_to_one_whether_or_not_the_cells_divide_the_image(seed, size, side):
    pixels = np.random.default_rng(seed).integers(256, size=(size, size, 3))
    np.testing.assert_allclose(histograms(pixels, side).sum(axis=-1), np.ones((side, side)), atol=1e-5)
