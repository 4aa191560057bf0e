import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from tfcount.counting.tiled import zeros


def answer(chances, least_zero, scores=(0.4, 0.3, 0.2)):
    count = int(np.argmax(chances))
    seen = {"count": count, "confidence": chances[count], "low": 0, "high": count, "scores": scores}
    seen = zeros.believed(
        tf.nest.map_structure(
            tf.constant, seen | {"scores": np.float32(scores), "count_probabilities": np.float32(chances)}
        ),
        least_zero,
    )
    return int(seen["count"]), float(seen["confidence"]), int(seen["high"])


def test_a_zero_stands_only_if_it_is_believed_or_there_is_no_box_to_show():
    lost = [0.35, 0.2, 0.3, 0.15]
    assert answer(lost, 0.5) == pytest.approx((2, 0.3, 2))
    assert answer(lost, 0.5, (0.4, 1e-3, 1e-4)) == pytest.approx((1, 0.2, 1))
    assert answer(lost, 0.5, (1e-3,) * 3) == answer(lost, 0.3) == pytest.approx((0, 0.35, 0))


@given(arrays(np.float32, 4, elements=st.floats(2**-5, 1, width=32)))
def test_only_an_unsure_zero_is_changed(weights):
    chances = weights / weights.sum()
    count, confidence, _ = answer(chances, 0.5)
    assert confidence == chances[count] and (count or confidence >= 0.5)
    assert count == chances.argmax() or chances.argmax() == 0
