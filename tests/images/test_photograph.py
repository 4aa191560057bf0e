import io
import pickle
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tests.support import jpegs
from tfcount.errors import ImageError
from tfcount.images import decode, photograph
from tfcount.images.decode import read_image
from tfcount.images.photograph import Photograph


@pytest.fixture(scope="module")
def large():
    return jpegs.ramps(4003, 3001)


@pytest.fixture
def decodings(monkeypatch):
    widths, rgb = [], decode._rgb
    monkeypatch.setattr(decode, "_rgb", lambda image: widths.append(image.width) or rgb(image))
    return widths


def test_a_large_jpeg_is_decoded_once_at_each_scale_that_is_asked_for(large, decodings):
    read = Photograph.read(large)
    assert read.size == (4003, 3001) and read.whole(576).shape == read.whole(224).shape == (751, 1001, 3)
    assert decodings == [1001]
    assert read.cut((0, 0, 2000, 1500), 576).shape == read.cut((2000, 0, 4000, 1500), 576).shape == (750, 1000, 3)
    assert read.cut((10, 20, 1449, 1459), 576).shape == (1439, 1439, 3)
    assert decodings == [1001, 2002, 4003]
    np.testing.assert_array_equal(read, read_image(large))


def test_other_photographs_keep_every_pixel():
    Image.new("RGB", (1500, 1500)).save(png := io.BytesIO(), "PNG")
    for content in (jpegs.ramps(3000, 1439), png.getvalue()):
        np.testing.assert_array_equal(Photograph.read(content).whole(32), read_image(content))


@given(st.integers(40, 330), st.integers(40, 330), st.integers(1, 8), st.integers(2, 20), st.data())
def test_a_cut_shows_its_window_however_the_file_is_turned(width, height, orientation, side, data):
    content = jpegs.ramps(width, height, orientation)
    with mock.patch.object(photograph, "LEAST_SIDE", jpegs.LEAST_SIDE):
        read, full = Photograph.read(content), read_image(content)
    assert max(read.whole(1).shape) < max(width, height) and read.size == full.shape[1::-1]
    x0, y0 = (data.draw(st.integers(0, length - 1)) for length in read.size)
    x1, y1 = (data.draw(st.integers(start + 1, end)) for start, end in zip((x0, y0), read.size, strict=True))
    cut = read.cut((x0, y0, x1, y1), side)
    assert min(cut.shape[:2]) >= min(side, x1 - x0, y1 - y0)
    one_pixel = 255 / jpegs.LEAST_SIDE
    np.testing.assert_allclose(cut.mean((0, 1)), full[y0:y1, x0:x1].mean((0, 1)), atol=one_pixel)


def test_damage_at_the_end_is_found_on_reading(large):
    with pytest.raises(ImageError, match=r"tray\.jpg: the image is truncated"):
        Photograph.read(large[:-20_000], "tray.jpg")


def test_it_outlives_its_file_and_is_the_same_photograph_as_its_pixels(large, tmp_path):
    (file := tmp_path / "tray.jpg").write_bytes(large)
    read = pickle.loads(pickle.dumps(Photograph.read(file)))
    file.write_bytes(jpegs.ramps(4003, 3001, orientation=2))
    assert read.has_pixels_of(Photograph(read_image(large))) and not read.has_pixels_of(Photograph.read(file))
    others = map(Photograph.read, (large, file, read_image(large)))
    assert list(map(read.has_views_of, others)) == [True, False, False]
