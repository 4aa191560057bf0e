"""Prints what two replicas draw in a compiled train step. TensorFlow's devices can be divided only at its start."""

import json

import keras
import tensorflow as tf

from tfcount import configuration
from tfcount.training.replicas import Replicas
from tfcount.training.step import TrainStep
from tfcount.training.task import Group


class Drawing(keras.layers.Layer):
    """A task that reports each row's draw under a name of its own."""

    def __init__(self):
        super().__init__(name="drawing")
        self.weight, self.seed_generator = self.add_weight((), name="weight"), keras.random.SeedGenerator(0)

    @property
    def groups(self):
        return [Group(self, 1.0)]

    def losses(self, batch):
        draws = batch["row"] * keras.random.uniform((), seed=self.seed_generator)
        return {"loss": self.weight * draws[:, 0], "first": draws[:, 0], "second": draws[:, 1]}


if __name__ == "__main__":
    (cpu,) = tf.config.list_physical_devices("CPU")
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    replicas = Replicas(tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"]))
    with replicas.strategy.scope():
        task = Drawing()
    step = TrainStep(task, configuration.load("counter"), replicas)
    batch = replicas.feed(lambda shard: [{"row": tf.one_hot([shard.index], 2)}])()
    results = {name: step(batch, int(name[5])) for name in ("step 0", "step 1", "step 0 again")}
    print(json.dumps({name: [values["first"], values["second"]] for name, values in results.items()}))
