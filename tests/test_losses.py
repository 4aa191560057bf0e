import numpy as np
import pytest
import tensorflow as tf

from tfcount.losses import IRLCLoss


def test_value_and_gradient_by_hand():
    # The truth is 2. The greedy pass is off by 1, the first sample is right, and the second is off by 2.
    rollouts = tf.Variable([[[1, -0.1, 9, 9], [2, -1.0, 0.6, 3.0], [4, -2.0, 1.0, 5.0]]])
    with tf.GradientTape() as tape:
        loss = IRLCLoss(entropy_weight=0.5, interaction_weight=0.1)(np.array([2]), rollouts)
    assert float(loss) == pytest.approx(((0 + (0.3 - 0.3) / 3) + (2 + (0.5 - 0.5) / 5)) / 2)
    expected = np.array([[0, 0, 0, 0], [0, -1 / 3, -0.5 / 3, 0.1 / 3], [0, 1 / 5, -0.5 / 5, 0.1 / 5]]) / 2
    np.testing.assert_allclose(tape.gradient(loss, rollouts)[0], expected, atol=1e-6)


def test_counts_may_be_a_column():
    rollouts = np.random.default_rng(0).integers(5, size=(3, 4, 4)).astype("f")
    assert float(IRLCLoss()(np.array([[1], [2], [3]]), rollouts)) == float(IRLCLoss()(np.array([1, 2, 3]), rollouts))


def test_another_output_is_refused():
    with pytest.raises(ValueError, match='"rollouts" output'):
        IRLCLoss()(np.array([1, 2]), np.array([1, 2]))
