import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfcount.errors import ImageError
from tfcount.images import read_ahead
from tfcount.images.decode import read_image
from tfcount.images.read_ahead import ReadAhead


@given(st.lists(st.tuples(st.integers(7, 11), st.integers(0, 2)), max_size=12), st.integers(1, 4))
def test_it_reads_what_is_asked_for_whatever_is_left_out_or_repeated(photos, wanted, depth):
    ahead = ReadAhead((photos / f"{number}.png" for number, _ in wanted), depth)
    for number in (number for number, times in wanted for _ in range(times)):
        if (file := photos / f"{number}.png").exists():
            np.testing.assert_array_equal(ahead.read(file), read_image(file))
        else:
            with pytest.raises(ImageError, match=file.name):
                ahead.read(file)


def test_only_small_photographs_are_decoded_ahead_and_each_once(photos, monkeypatch):
    in_turn = {}

    def read(file):
        in_turn.setdefault(file.stem, []).append(threading.current_thread() is threading.main_thread())
        return read_ahead.Photograph(read_image(file))

    monkeypatch.setattr(read_ahead.Photograph, "read", read)
    monkeypatch.setattr(read_ahead, "_MOST_PIXELS", 40 * 65)
    ahead = ReadAhead(files := [photos / f"{number}.png" for number in (0, 0, 1, 9, 9, 5)])
    for file in files:
        ahead.read(file)
    assert in_turn == {"0": [True], "1": [False], "9": [True], "5": [False]}
