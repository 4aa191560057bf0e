import json

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tfcount import TfcountError
from tfcount.captioning.augment import Views
from tfcount.images import edge_boxes
from tfcount.layers import geometry

BOX = np.float32([[0.5, 0.2, 0.8, 0.7]])


def scene():
    pixels = np.full((400, 600, 3), 40, np.uint8)
    pixels[80:280, 300:480] = (220, 200, 30)
    return pixels


def one_stump(path):
    """A structured-edge model of one question: is the gradient at the patch's centre strong?"""
    radii = {f"{name}Radius": 2 for name in ("regFeatureSmoothing", "ssFeatureSmoothing", "gradientSmoothing")}
    sizes = {"stride": 2, "shrinkNumber": 2, "patchSize": 32, "patchInnerSize": 16, "selfsimilarityGridSize": 5}
    others = {"numberOfGradientOrientations": 4, "gradientNormalizationRadius": 4, "numberOfTreesToEvaluate": 1}
    centre = [16 * y + x for y in range(6, 10) for x in range(6, 10)]
    tree = {"childs": [[2, 0, 0]], "featureIds": [[3 * 256 + 8 * 16 + 8, 0, 0]], "thresholds": [[0.5, 0.0, 0.0]]}
    leaves = {"edgeBoundaries": [[0, 0, 0, len(centre)]], "edgeBins": [centre]}
    path.write_text(json.dumps({"options": {**radii, **sizes, **others, "numberOfTrees": 1}, **tree, **leaves}))
    return str(path)


@pytest.mark.parametrize("structured", [False, True])
def test_the_best_box_is_around_the_one_object(structured, tmp_path):
    boxes = edge_boxes.EdgeBoxes(one_stump(tmp_path / "model.json") if structured else "")(scene(), 10)
    assert len(boxes) <= 10
    assert geometry.overlaps(boxes[:1], BOX)[0][0, 0] > 0.75


@pytest.mark.parametrize("shape", [(50, 50), (1, 1), (2, 3000)])
def test_a_blank_image_proposes_itself(shape):
    assert edge_boxes.EdgeBoxes()(np.zeros((*shape, 3), np.uint8), 5).tolist() == [[0, 0, 1, 1]]


@pytest.mark.parametrize("content", ["", "not a model", '{"options": {"stride": 2}}'])
def test_a_file_that_is_no_edge_model_is_refused(content, tmp_path):
    (tmp_path / "model.json").write_text(content)
    with pytest.raises(TfcountError, match="not a structured-edge model"):
        edge_boxes.EdgeBoxes(str(tmp_path / "model.json"))


@pytest.mark.parametrize(
    ("boxes", "message"),
    [
        ([], "one or more"),
        ([[1, 2, 3]], "one or more"),
        ([[0, 0, np.nan, 5]], "one or more"),
        ([[30, 30, 10, 10]], "width, height"),
        ([[0.1, 0.1, 0.5, 0.5]], "in pixels"),
        ([[200, 0, 300, 10]], "inside the 100x50 image"),
    ],
)
def test_boxes_in_another_convention_are_refused(boxes, message):
    with pytest.raises(ValueError, match=message):
        edge_boxes.from_pixels(boxes, 100, 50)


@given(st.integers(0, 10**6))
def test_a_box_follows_its_object_through_flips_and_crops(seed):
    view = Views.of(np.random.default_rng(seed).random(5), flip=True, crop=0.4)
    is_object = view.of_pixels(tf.constant(scene())).numpy()[..., 0] > 100
    (rows, columns), (height, width) = np.nonzero(is_object), is_object.shape
    expected = columns.min() / width, rows.min() / height, (columns.max() + 1) / width, (rows.max() + 1) / height
    np.testing.assert_allclose(view.of_boxes(BOX)[0], expected, atol=0.01)
