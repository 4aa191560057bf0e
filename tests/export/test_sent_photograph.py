from unittest import mock

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from tfcount.export import sent_photograph
from tfcount.export.sent_photograph import SentPhotograph

from tests.support import jpegs
from tfcount.images import photograph

SIDE = 8


@tf.function(input_signature=[tf.TensorSpec((), tf.string), tf.TensorSpec((None, 4), tf.int32)], autograph=False)
def two_cuts(content, windows):
    with mock.patch.object(sent_photograph, "LEAST_SIDE", jpegs.LEAST_SIDE):
        sent = SentPhotograph.read(content)[0]
    return sent.size, [sent.cut(windows[at], SIDE) for at in range(2)]


@given(st.integers(30, 330), st.integers(30, 330), st.integers(1, 8), st.sampled_from(["RGB", "L"]), st.data())
def test_a_cut_has_the_pixels_that_it_has_in_python(width, height, orientation, mode, data):
    with mock.patch.object(photograph, "LEAST_SIDE", jpegs.LEAST_SIDE):
        read = photograph.Photograph.read(content := jpegs.ramps(width, height, orientation, mode))
    starts = [[data.draw(st.integers(0, length - 1)) for length in read.size] for _ in range(2)]
    windows = [[*start, *read.size] for start in starts]
    size, cuts = two_cuts(content, windows)
    assert tuple(size.numpy()) == read.size
    for cut, window in zip(cuts, windows, strict=True):
        np.testing.assert_array_equal(cut, read.cut(window, SIDE))


@pytest.mark.parametrize(("kept", "expected"), [(400, [1, 2, 1, 2, 3, 1]), (1, [1, 2, 1, 3, 4, 1])])
def test_a_view_is_computed_once_in_a_request_and_anew_in_the_next(kept, expected, monkeypatch):
    monkeypatch.setattr(sent_photograph, "_VIEWS_KEPT", kept)
    calls = tf.Variable(0)

    @tf.function(autograph=False)
    def request(windows):
        sent = SentPhotograph.blank(2)
        return tf.map_fn(lambda own: sent.once("view", own, lambda: calls.assign_add(1) + 0), windows, None, 1)

    windows = tf.constant([[1, 23], [12, 3], [1, 23], [12, 3], [0, 0], [1, 23]])
    assert request(windows).numpy().tolist() == expected
    assert request(windows).numpy().tolist() == [own + max(expected) for own in expected]
