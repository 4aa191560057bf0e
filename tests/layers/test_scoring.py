import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools import mask

from tests.support.layer_inputs import randomize, region_inputs, sigmoid, to_numpy
from tfcount.layers import GatedTanh, RegionScorer, geometry


def test_gated_tanh_by_hand():
    layer = GatedTanh(1)
    layer.build((None, 2))
    layer.set_weights([np.array([[1.0, 0.0], [-1.0, np.log(3) / 2]]), np.array([1 + np.log(2), 0.0])])
    # tanh(log 2) = 3/5, and sigmoid(log 3) = 3/4.
    assert float(layer(np.array([[1.0, 2.0]]))[0, 0]) == pytest.approx(0.45)


def test_concat_fusion_is_a_gated_tanh_of_the_concatenation():
    inputs, layer = region_inputs(0), RegionScorer(7)
    layer(inputs["features"], inputs["question"])
    randomize(layer, 1)
    joined = np.concatenate([np.repeat(inputs["question"][:, None], 5, axis=1), inputs["features"]], axis=-1)
    linear = joined @ np.concatenate([layer.from_question.kernel, layer.from_region.kernel])
    linear += layer.from_region.bias.numpy()
    expected = np.tanh(linear[..., :7]) * sigmoid(linear[..., 7:])
    np.testing.assert_allclose(layer(inputs["features"], inputs["question"]), expected, atol=1e-5)


@pytest.mark.parametrize("fusion", ["concat", "product"])
def test_scorer_gives_zero_for_padding_whatever_it_holds(fusion):
    inputs, layer = region_inputs(0), RegionScorer(7, fusion)
    whole = to_numpy(layer(inputs["features"], inputs["question"]))
    inputs["features"][:, 3:] = np.nan
    masked = to_numpy(layer(inputs["features"], inputs["question"], np.arange(5)[None].repeat(2, 0) < 3))
    np.testing.assert_allclose(masked[:, :3], whole[:, :3], atol=1e-6)
    assert not masked[:, 3:].any()


def test_overlaps_by_hand():
    first, second = np.array([[0, 0, 0.4, 0.5]], "f"), np.array([[0.2, 0, 1, 0.5], [0.1, 0.1, 0.1, 0.3]], "f")
    iou, share_of_first, share_of_second = to_numpy(geometry.overlaps(first, second))
    np.testing.assert_allclose([iou[0], share_of_first[0], share_of_second[0]], [[0.2, 0], [0.5, 0], [0.25, 0]], 1e-6)


@given(st.integers(0, 999))
def test_iou_agrees_with_pycocotools(seed):
    first, second = region_inputs(seed)["boxes"]
    as_coco = [np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]]).astype(float) for boxes in (first, second)]
    np.testing.assert_allclose(geometry.overlaps(first, second)[0], mask.iou(*as_coco, [0] * 5), atol=1e-5)
