import keras
import numpy as np
import pytest

from tfcount import configuration
from tfcount.training.optimizers import Optimizers
from tfcount.training.task import Group


@pytest.mark.parametrize("weight_decay", [0.0, 0.5])
def test_updates_are_those_of_keras_s_adamw(weight_decay):
    config = configuration.load("counter", {"weight_decay": str(weight_decay), "warmup_steps": "2"})
    ours, theirs = (keras.layers.Dense(2, kernel_initializer="ones", name="dense") for _ in range(2))
    ours.build((None, 3)), theirs.build((None, 3))
    optimizers, random = Optimizers([Group(ours, 0.1)], config), np.random.default_rng(0)
    reference = keras.optimizers.AdamW(optimizers.schedules[0], weight_decay=weight_decay)
    for _ in range(4):
        gradients = [keras.ops.array(random.normal(size=weight.shape), "float32") for weight in ours.weights]
        optimizers.apply(gradients, {})
        reference.apply(gradients, theirs.weights)
    for weight, expected in zip(ours.get_weights(), theirs.get_weights(), strict=True):
        np.testing.assert_allclose(weight, expected, atol=1e-5)
