import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from tfcount.captioning.region_stages import Grid
from tfcount.layers import SpatialTransformer, sampling


def feature_map(height, width, seed=0):
    return np.random.default_rng(seed).normal(size=(2, height, width, 3)).astype("f")


@settings(max_examples=12)
@given(st.integers(1, 7), st.integers(1, 7), st.integers(1, 4))
def test_at_the_identity_it_is_the_plain_convolution_on_the_grid(height, width, strides):
    values, layer = feature_map(height, width), SpatialTransformer(4, strides)
    layer.build(values.shape)
    layer.bias.assign([1, 2, 3, 4])
    outputs = layer(values)
    strided, dense = (tf.nn.conv2d(values, layer.kernel, step, "SAME") + layer.bias for step in (strides, 1))
    np.testing.assert_allclose(outputs["features"], np.reshape(strided, (2, -1, 4)), atol=1e-5)
    for name in ("features", "boxes"):
        np.testing.assert_allclose(outputs[name], Grid(strides)(dense)[name], atol=1e-5)


def test_a_known_affine_map_moves_the_taps_and_the_corners():
    ramp = np.mgrid[:10, :10][::-1].transpose(1, 2, 0)[None].astype("f")  # Each cell holds its own (x, y).
    layer = SpatialTransformer(18)
    layer.build(ramp.shape)
    layer.kernel.assign(np.eye(18).reshape(3, 3, 2, 18))
    layer.localization.bias.assign([1, 0.5, 0.25, 0, 0, -1])  # x' = 2x + y/2 + 1/4, y' = y - 1
    outputs = {name: value[0, 54].numpy() for name, value in layer(ramp).items()}  # At (4, 5)
    taps = outputs["features"].reshape(9, 2)
    np.testing.assert_allclose(taps[[0, 4, 5, 8]], [(1.75, 3), (4.25, 4), (6.25, 4), (6.75, 5)], atol=1e-5)
    np.testing.assert_allclose(outputs["corners"], [(0.1, 0.3), (0.7, 0.3), (0.85, 0.6), (0.25, 0.6)], atol=1e-5)
    np.testing.assert_allclose(outputs["boxes"], (0.1, 0.3, 0.85, 0.6), atol=1e-5)


def test_the_localisation_has_a_gradient_from_the_first_step():
    layer = SpatialTransformer(4)
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(layer(feature_map(5, 5))["features"] ** 2)
    assert np.all(tape.gradient(loss, layer.localization.bias).numpy() != 0)


@given(st.integers(0, 10**6))
def test_bilinear_is_a_sum_of_tents(seed):
    values, points = feature_map(4, 5, seed), np.random.default_rng(seed).uniform(-2, 7, (2, 20, 2)).astype("f")
    across, down = (np.maximum(1 - abs(points[..., i, None] - np.arange(n)), 0) for i, n in enumerate((5, 4)))
    expected = np.einsum("bpy,bpx,byxc->bpc", down, across, values)
    np.testing.assert_allclose(sampling.bilinear(values, points), expected, atol=1e-5)


@given(st.integers(0, 10**6))
def test_box_means_are_means_over_an_enlarged_map(seed):
    values, random = feature_map(3, 4, seed), np.random.default_rng(seed)
    (x0, x1), (y0, y1) = (np.sort(random.choice(25, 2, replace=False)) for _ in range(2))
    enlarged = np.asarray(Image.fromarray(values[1, ..., 0]).resize((24, 24), Image.Resampling.NEAREST))
    means = sampling.box_means(keras.ops.array(values), np.tile(np.float32([x0, y0, x1, y1]) / 24, (2, 1, 1)))
    assert float(means[1, 0, 0]) == pytest.approx(enlarged[y0:y1, x0:x1].mean(), abs=1e-4)


def test_a_box_without_area_reads_its_cell():
    values, boxes = feature_map(2, 2), np.float32([[[0.7, 0.2, 0.7, 0.2], [1, 1, 1, 1]]] * 2)
    np.testing.assert_allclose(sampling.box_means(keras.ops.array(values), boxes), values[:, :, 1], atol=1e-5)
