"""Checks in a second environment, with TensorFlow 2.15 and tensorflow-addons. `scripts/test-serving` runs them."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import tfcount
from tests.conftest import ROOT
from tests.export.conftest import strings
from tests.support import toy_language as toy
from tfcount.layers import sampling
from tfcount.text.vocabulary import END, UNKNOWN

PYTHON = os.environ.get("TFCOUNT_OLD_PYTHON")
COINS = ROOT / "examples/coins.jpg"
SIGNATURES = ("serving_default", "many_questions", "guided", "from_regions")

pytestmark = pytest.mark.skipif(not PYTHON, reason="Needs TensorFlow 2.15. Run scripts/test-serving.")


def old(function, *arguments):
    command = [PYTHON, "-P", Path(__file__).with_name("old_tensorflow.py"), function]
    return json.loads(subprocess.check_output(command, input=json.dumps(arguments, default=str), text=True))


def test_the_bilinear_sampler_equals_tensorflow_addons():
    random = np.random.default_rng(0)
    values, points = random.normal(size=(2, 4, 5, 3)).astype("f"), random.uniform(-3, 8, (2, 300, 2)).astype("f")
    points[:, :100] = points[:, :100].round()
    expected = old("bilinear", values.tolist(), points.tolist())
    np.testing.assert_allclose(sampling.bilinear(values, points), expected, atol=1e-5)


def test_beam_search_equals_tensorflow_addons():
    width = 3
    # tfa knows none of our rules, so the table itself follows them.
    logits = toy.tables(seed=width, images=60).copy()
    logits[..., UNKNOWN] = logits[:, 0, END] = logits[:, toy.SIZE ** (toy.MAX_WORDS - 1) :, END + 1 :] = -1e4
    table = tf.nn.log_softmax(logits).numpy()
    token_ids, scores = old("beam_search", table.tolist(), width, toy.MAX_WORDS + 1)
    captions, our_scores = toy.search(table, width)
    assert captions == [tuple(ids[: ids.index(END)]) for ids in token_ids] != toy.search(table, 1)[0]
    np.testing.assert_allclose(our_scores, scores, atol=1e-4)


@pytest.mark.slow
def test_tf_servings_own_messages_read_the_files(counter_export):
    errors = {f"counter/{signature}": "" for signature in SIGNATURES}
    assert old("serving_files", counter_export.parent) == ["counter", "tensorflow", errors]


def test_the_grpc_clients_messages(counter_export):
    assert old("grpc_client", ROOT / "examples/serving/grpc_client.py", counter_export, COINS, "dogs") == 4


@pytest.mark.slow
def test_the_shipped_counter_answers_under_2_15(counter, serve, tmp_path):
    inputs = {
        "image_bytes": strings([COINS.read_bytes(), b"?"]),
        "questions": strings([["How many coins?", "dogs"]] * 2),
    }
    (outputs,) = serve(
        tfcount.export_model("counter", tmp_path / "counter").path, ("many_questions", inputs), python=PYTHON
    )
    assert outputs["count"].tolist() == [[18, 0], [-1, -1]]
    np.testing.assert_allclose(outputs["boxes"][0, 0, :18], counter.count(COINS, "coins").boxes, atol=2)


@pytest.mark.slow
def test_the_shipped_captioner_answers_under_2_15(captioner, serve, tmp_path):
    request = "serving_default", {"image_bytes": strings([COINS.read_bytes()])}
    (outputs,) = serve(tfcount.export_model("captioner", tmp_path / "captioner").path, request, python=PYTHON)
    assert outputs["caption"][0].decode() == captioner.caption(COINS).caption
