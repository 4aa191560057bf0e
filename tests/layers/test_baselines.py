"""SoftCount and UpDown, against their equations in NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.layer_inputs import randomize, region_inputs, sigmoid, to_numpy
from tfcount.layers import SoftCount, UpDown

NAMES = ("scores", "question", "features", "boxes")


def run(layer, seed, mask):
    inputs = [region_inputs(seed)[name] for name in NAMES]
    layer(*inputs)
    randomize(layer, seed)
    return inputs, to_numpy(layer(*inputs, region_mask=mask))


masks = st.lists(st.lists(st.booleans(), min_size=5, max_size=5).filter(any), min_size=2, max_size=2).map(np.array)


@given(st.integers(0, 99), masks)
def test_soft_count_is_equation_11(seed, mask):
    (scores, *_), outputs = run(layer := SoftCount(2), seed, mask)
    kernel, bias = layer.get_weights()
    total = (sigmoid(scores @ kernel + bias)[..., 0] * mask).sum(axis=1)
    np.testing.assert_allclose(outputs["soft_count"], total, atol=1e-5)
    assert outputs["count"].tolist() == np.minimum(total.round(), 2).tolist()
    assert outputs["capped"].tolist() == (total > 2.5).tolist()


def test_losses_by_hand():
    losses = SoftCount().count_loss({"soft_count": np.array([2.5, 0.0], "f")}, np.array([2, 3]))
    assert np.asarray(losses).tolist() == [0.125, 2.5]
    losses = UpDown().count_loss({"count_logits": np.log([[1, 3.0]]).astype("f")}, np.array([0]))
    assert float(losses[0]) == pytest.approx(np.log(4))


@given(st.integers(0, 99), masks)
def test_up_down_is_equations_13_to_15(seed, mask):
    (scores, question, features, _), outputs = run(layer := UpDown(4, 3), seed, mask)

    def gated_tanh(unit, values):
        kernel, bias = unit.get_weights()
        first, second = np.split(values @ kernel + bias, 2, axis=-1)
        return np.tanh(first) * sigmoid(second)

    odds = np.exp(scores @ layer.attend.get_weights()[0])[..., 0] * mask
    attention = odds / odds.sum(axis=1, keepdims=True)
    image = np.einsum("bn,bnd->bd", attention, features)
    joint = gated_tanh(layer.joint, gated_tanh(layer.from_image, image) * gated_tanh(layer.from_question, question))
    kernel, bias = layer.classify.get_weights()
    np.testing.assert_allclose(outputs["weights"], attention, atol=1e-5)
    np.testing.assert_allclose(outputs["count_logits"], joint @ kernel + bias, atol=1e-4)
