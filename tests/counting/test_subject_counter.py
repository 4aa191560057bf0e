import keras
import numpy as np
import pytest
import tensorflow as tf

import tfcount
from tfcount import configuration
from tfcount.counting.paper.model import PaperCounter

QUESTIONS = ["How many dogs are on the sofa?", "What is this?", "cats"]


@pytest.fixture(scope="module")
def loaded(subject_model):
    return tfcount.load(subject_model)


@pytest.fixture(scope="module")
def pixels():
    return np.random.default_rng(0).integers(256, size=(3, 50, 100, 3), dtype=np.uint8)


def assert_agrees_with_count(outputs, loaded, pixels):
    assert np.asarray(outputs["count"]).tolist() == [4, -1, 4]
    assert np.asarray(outputs["subject"]).tolist() == [b"dog", b"", b"cat"]
    assert b"does not ask for a count" in np.asarray(outputs["error"])[1]
    for row in (0, 2):
        expected = loaded.count(pixels[row], QUESTIONS[row])
        np.testing.assert_allclose(np.asarray(outputs["boxes"])[row] * [100, 50, 100, 50], expected.boxes, atol=0.05)


def test_predict_on_a_batch_agrees_with_count(loaded, pixels):
    assert_agrees_with_count(loaded.model.predict((pixels, tf.constant(QUESTIONS)), verbose=0), loaded, pixels)


def test_grey_or_float_pixels_are_refused(loaded, pixels):
    for wrong in (pixels[..., 0], pixels / 255):
        with pytest.raises(ValueError, match="pixels must be"):
            loaded.model((wrong, tf.constant(QUESTIONS)))


def test_a_high_limit_in_the_config_brings_enough_regions(subject_config_file, pixels):
    model = PaperCounter(configuration.load(str(subject_config_file), {"max_count": "15"}))
    model.head.count.stop_logit.assign(-100)
    outputs = model((pixels[:1], tf.constant(["dogs"])))
    assert (outputs["count"][0], outputs["capped"][0]) == (15, True)


@pytest.mark.slow
def test_it_exports_with_stock_ops_and_free_shapes(loaded, pixels, tmp_path):
    archive = keras.export.ExportArchive()
    archive.track(loaded.model)
    signature = [tf.TensorSpec((None, None, None, 3), tf.uint8), tf.TensorSpec((None,), tf.string)]
    archive.add_endpoint("serve", lambda pixels, questions: loaded.model((pixels, questions)), signature)
    archive.write_out(str(tmp_path), verbose=False)
    assert b"PyFunc" not in (tmp_path / "saved_model.pb").read_bytes()
    exported = tf.saved_model.load(tmp_path)
    assert_agrees_with_count(exported.serve(pixels, QUESTIONS), loaded, pixels)
