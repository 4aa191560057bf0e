"""One step of training, as a graph: seeds, gradients, clipping and the update."""

import numpy as np
import tensorflow as tf

from tfcount._types import Tensor
from tfcount.configuration import Config
from tfcount.training.optimizers import Optimizers
from tfcount.training.task import Task


class TrainStep:
    """Call it with a batch and the step's number. It returns the means of the losses, and the gradient's norm."""

    def __init__(self, task: Task, config: Config) -> None:
        self._task, self._config = task, config
        self.optimizers = Optimizers(task.groups, config)
        variables = (variable for group in task.groups for variable in group.layer.variables)
        self._seed_states = [state for state in variables if state.name == "seed_generator_state"]
        self._graph = tf.function(self._step, jit_compile=config.xla)

    def __call__(self, batch: dict[str, Tensor], number: int) -> dict[str, float]:
        # Randomness comes from the seed and the step alone, so a resumed run draws what an unbroken one would.
        seeds = np.random.default_rng([self._config.seed, number, 1]).integers(2**30, size=(len(self._seed_states), 2))
        return {name: float(value) for name, value in self._graph(batch, seeds).items()}

    def _step(self, batch: dict[str, Tensor], seeds: Tensor) -> dict[str, Tensor]:
        for index, state in enumerate(self._seed_states):
            state.assign(tf.cast(seeds[index], state.dtype))
        variables = self.optimizers.variables
        with tf.GradientTape() as tape:
            means = {name: tf.reduce_mean(values) for name, values in self._task.losses(batch).items()}
        pairs = zip(tape.gradient(means["loss"], variables), variables, strict=True)
        gradients = [tf.zeros_like(v) if g is None else tf.convert_to_tensor(g) for g, v in pairs]
        norm = tf.linalg.global_norm(gradients)
        if self._config.clip_norm:
            gradients, _ = tf.clip_by_global_norm(gradients, self._config.clip_norm, norm)
        self.optimizers.apply(gradients, means)
        return {**means, "gradient_norm": norm}
