"""A task that is no model of tfcount's, for tests of the loop."""

import keras
import numpy as np
import tensorflow as tf

from tfcount.training.task import Group


class Regression:
    """A task with dropout, whose dev scores are scripted by step."""

    def __init__(self, scores=(0, 1, 2, 3, 4), poisoned_step=None):
        keras.utils.set_random_seed(0)
        layers = [keras.Input((3,)), keras.layers.Dropout(0.5), keras.layers.Dense(1, name="dense")]
        self.network = keras.Sequential(layers, name="network")
        self.groups = [Group(self.network, 3e-3)]
        self.scores, self.poisoned_step, self.saved = list(scores), poisoned_step, []

    def batches(self, first_step, shard):
        inputs = np.float32([np.random.default_rng(step).normal(size=(4, 3)) for step in range(100)])
        inputs[np.arange(100) == self.poisoned_step] = np.nan
        return tf.data.Dataset.from_tensor_slices({"inputs": inputs[first_step:]})

    def losses(self, batch):
        return {"loss": tf.square(self.network(batch["inputs"], training=True)[:, 0] - batch["inputs"][:, 0])}

    def evaluate(self):
        return {"score": self.scores.pop(0)}

    def save_model(self, path):
        self.saved.append(self.network.get_weights())
