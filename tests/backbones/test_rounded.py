import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from tfcount.backbones import owlvit, rounded
from tfcount.backbones.checkpoint import Checkpoint


@tf.function(jit_compile=True)
def product(inputs, kernel):
    return rounded.product(inputs, rounded.quantize(kernel))


def test_a_product_worked_out_by_hand():
    inputs, kernel = [[127, 10.4, 0], [-254, 3.2, 0], [0, 0, 0]], [[1.27, 0.5, 0], [0, -127, 0]]
    # An odd width is not rotated. The steps are 1 and 2 for the inputs, so 10.4 counts as 10 and 3.2 as 4.
    expected = [[127 * 1.27 + 5, -1270], [-254 * 1.27 + 2, -508], [0, 0]]
    np.testing.assert_allclose(product(tf.constant(inputs), tf.constant(kernel)), expected, rtol=1e-6)


def test_one_large_channel_does_not_round_the_others_away():
    inputs, kernel = np.random.default_rng(0).normal(size=(2, 50, 128)).astype(np.float32)
    inputs[:, 7], kernel[:, 7] = 300, 0  # Unrotated, the step would be 2.4, and the error two thirds of the product.
    exact = inputs @ kernel.T
    assert np.linalg.norm(product(inputs, kernel) - exact) < 0.25 * np.linalg.norm(exact)


@given(arrays(np.float32, (3, 5), elements=st.floats(-1e4, 1e4, width=32)))
def test_rounding_moves_no_value_by_more_than_half_a_step(rows):
    integers, steps = (part.numpy() for part in rounded.quantize(rows))
    assert np.all(np.abs(integers * steps - rows) <= np.abs(rows).max(axis=1, keepdims=True) / 253 + 1e-30)


@pytest.mark.parametrize(("precision", "expected"), [("bfloat16", 256), ("float16", 256.25), ("float32", 256.3)])
def test_a_kernel_keeps_the_bits_of_its_precision(precision, expected):
    found = rounded.product(tf.constant([[1.0]]), rounded.kernel(tf.constant([[256.3]]), precision))
    assert found.dtype == tf.float32 and float(found[0, 0]) == pytest.approx(expected)


@pytest.mark.parametrize(("precision", "most"), [("int8", 0.05), ("bfloat16", 0.02), ("float16", 0.003)])
def test_the_tower_s_features_move_a_little_and_not_with_the_batch(tiny_backbone, precision, most):
    tower = owlvit.ImageTower(Checkpoint(tiny_backbone), 16)
    pixels = np.random.default_rng(0).integers(256, size=(3, 16, 16, 3), dtype=np.uint8)
    exact, near = tower(pixels), tower(pixels, precision=precision)
    assert most / 500 < np.linalg.norm(near - exact) / np.linalg.norm(exact) < most
    np.testing.assert_allclose(
        tower(pixels[1:2], precision=precision), near[1:2], atol=1e-4 if precision == "int8" else most / 10
    )
