import keras
import numpy as np
import pytest
import tensorflow as tf

import tfcount
from tests.conftest import BY_HEART, SCENES, captions_of
from tests.support import generated_scenes, tiny_backbones
from tests.support.generated_scenes import TINY
from tests.support.processes import last_checkpoint
from tests.support.regression import Regression
from tfcount import configuration
from tfcount.training.precision import LossScale, computing_in
from tfcount.training.step import TrainStep

MIXED = ("mixed_float16", "mixed_bfloat16")


class Probe(Regression):
    """Its gradient is `factor`, for the bias."""

    def losses(self, batch):
        outputs = self.network(tf.zeros((1, 3)))[:, 0]
        self.computed_in = outputs.dtype.name
        return {"loss": tf.cast(outputs, tf.float32) * batch["factor"]}


def probe(precision):
    task, changes = Probe(), {"precision": precision, "batch_size": "1", "xla": "False"}
    step = TrainStep(task, configuration.load("counter", changes))
    return task, lambda factor: step({"factor": tf.constant(factor)}, 0)


@pytest.mark.parametrize("precision", MIXED)
def test_only_the_step_computes_in_16_bits_and_small_gradients_survive(precision):
    task, step = probe(precision)
    assert step(1e-8)["gradient_norm"] == pytest.approx(1e-8, rel=0.01)  # float16 ends at 6e-8.
    assert (task.computed_in, task.network(tf.zeros((1, 3))).dtype) == (precision.removeprefix("mixed_"), tf.float32)


def test_a_step_that_overflows_is_left_out_until_no_scale_helps():
    task, step = probe("mixed_float16")
    before = task.network.get_weights()
    assert step(3.0) == {"loss": 0, "loss_scale": 2**15}  # float16 ends at 65,504.
    np.testing.assert_equal(task.network.get_weights(), before)
    assert step(3.0) == {"loss": 0, "loss_scale": 2**14, "gradient_norm": 3}
    assert task.network.get_weights()[1] == pytest.approx(-3e-4, rel=1e-3)  # Adam's first step is the learning rate.
    assert ["gradient_norm" in step(1e6) for _ in range(15)] == [False] * 14 + [True]


def test_long_feature_vectors_are_normalised_in_float32():
    layer = keras.layers.UnitNormalization()
    with computing_in("mixed_float16", [layer]):
        np.testing.assert_allclose(layer(np.array([[300.0, 400.0]])), [[0.6, 0.8]], rtol=1e-6)


def test_the_scale_doubles_after_2000_finite_steps():
    scale, seen = LossScale(), []
    scale.state["loss_scale/finite_steps"].assign(1998)
    for _ in range(3):
        scale.adjust(keras.ops.array(True))
        seen.append(float(scale.value))
    assert seen == [2**15, 2**16, 2**16]


def assert_trained(workdir):
    state = last_checkpoint(workdir)
    assert all(np.isfinite(values).all() for values in state.values())
    assert state["optimizer/iterations"] > 0 and any(state[name].any() for name in state if "momentum" in name)


@pytest.mark.slow
@pytest.mark.parametrize("precision", MIXED)
class TestCompiledInMixedPrecision:
    def test_the_counter_learns_its_training_set(self, precision, subject_config_file, tiny_records, tmp_path):
        changes = {"max_steps": 300, "checkpoint_steps": 100, "dropout": 0, "count_weight": 3, "batch_size": 32}
        changes |= {"units": 32, "xla": True, "precision": precision}
        config = configuration.load(subject_config_file, changes)
        assert tfcount.train(config, train=[tiny_records], dev=[tiny_records], workdir=tmp_path).best["score"] >= 85

    def test_the_shipped_kind_stays_finite(self, precision, tiny_config_file, tiny_records, tmp_path):
        changes = {"max_steps": 30, "checkpoint_steps": 30, "xla": True, "precision": precision}
        tfcount.train(tiny_config_file, train=tiny_records, dev=tiny_records, workdir=tmp_path, overrides=changes)
        assert_trained(tmp_path)

    def test_the_captioner_does_too(self, precision, train_small, scenes):
        model = train_small("captioner", region_units=16, xla=True, precision=precision, **BY_HEART)
        assert captions_of(model, scenes) == SCENES

    @pytest.mark.parametrize("head", ["lstm", "softcount", "updown", "irlc"])
    def test_the_counting_paper_s_models_stay_finite(self, precision, head, tmp_path):
        data = [generated_scenes.write(tmp_path, "train", 12, 1).path]
        changes = {"max_steps": "30", "dropout": "0.3", "xla": "True", "precision": precision}
        tfcount.train(
            configuration.load(f"howmany_{head}", TINY | changes), train=data, dev=data, workdir=tmp_path / "run"
        )
        assert_trained(tmp_path / "run")

    @pytest.mark.parametrize(
        "name", ["coco_baseline", "coco_conditional", "coco_proposals", "coco_transformer_finetune"]
    )
    def test_the_captioning_paper_s_do_too(self, precision, name, train_small, tmp_path):
        backbone = {"backbone": tiny_backbones.write_dinov2(tmp_path), "pretrained": False} if "tune" in name else {}
        assert_trained(train_small(name, max_steps=20, xla=True, precision=precision, **backbone).parent)

    def test_self_critical_training_does_too(self, precision, train_small, tiny_captioner):
        changes = {"region_units": 16, "max_steps": 20, "xla": True, "precision": precision}
        assert_trained(train_small("captioner_self_critical", tiny_captioner, **changes).parent)
