"""One step of training, as a graph: seeds, gradients, their sum over the replicas, clipping and the update."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from tfcount.configuration.schema import Config
from tfcount.training import precision
from tfcount.training.optimizers import Optimizers
from tfcount.training.replicas import Replicas
from tfcount.training.task import Task
from tfcount.types import Tensor


class TrainStep:
    """Call it with a batch and the step's number. It returns the means of the losses, and the gradient's norm.

    Attributes:
        state: All that a checkpoint holds, by name.
    """

    def __init__(self, task: Task[Any, Any], config: Config, replicas: Replicas | None = None) -> None:
        self._task, self._config, self._replicas = task, config, replicas or Replicas()
        with self._replicas.strategy.scope():
            self.optimizers = Optimizers(task.groups, config)
            self._loss_scale = precision.LossScale() if config.precision == "mixed_float16" else None
        self.state = self.optimizers.state | (self._loss_scale.state if self._loss_scale else {})
        variables = (variable for group in task.groups for variable in group.layer.variables)
        self._seed_states = [state for state in variables if state.name == "seed_generator_state"]
        self._graph = tf.function(self._step)

    def __call__(self, batch: Mapping[str, Tensor], number: int) -> dict[str, float]:
        return _readable(self._graph(batch, self._seeds(number)))

    def loop(self, next_batch: Callable[[], Mapping[str, Tensor]]) -> Callable[[range], list[dict[str, float]]]:
        """Returns a function that takes some steps in one call of a graph, and only then reads their figures."""
        names = list[str]()

        @tf.function(input_signature=[tf.TensorSpec((None, *self._seeds(0).shape), tf.int64)], autograph=False)
        def run(seeds: Tensor) -> Tensor:
            def take(at: Tensor, rows: tf.TensorArray) -> tuple[Tensor, tf.TensorArray]:
                figures = self._step(next_batch(), seeds[at])
                names[:] = figures
                return at + 1, rows.write(at, tf.stack(list(figures.values())))

            start = 0, tf.TensorArray(tf.float32, steps := tf.shape(seeds)[0])
            return tf.while_loop(lambda at, _: at < steps, take, start, parallel_iterations=1)[1].stack()

        def take_steps(numbers: range) -> list[dict[str, float]]:
            rows = run(np.stack([self._seeds(number) for number in numbers])).numpy()
            return [_readable(dict(zip(names, row, strict=True))) for row in rows]

        return take_steps

    def _seeds(self, number: int) -> np.ndarray:
        """They come from the seed, the step and the replica, so a resumed run draws what an unbroken one would."""
        shape = (self._replicas.count, len(self._seed_states), 2)
        return np.random.default_rng([self._config.seed, number, 1]).integers(2**30, size=shape)

    def _step(self, batch: Mapping[str, Tensor], seeds: Tensor) -> dict[str, Tensor]:
        # XLA cannot compile the exchange between replicas, so it takes the parts before and after.
        differentiate, update = self._compiled(self._differentiate), self._compiled(self._update)

        def on_replica(batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
            replica = tf.distribute.get_replica_context()
            shares = differentiate(batch, seeds[replica.replica_id_in_sync_group])
            return update(*replica.all_reduce("SUM", shares))

        strategy = self._replicas.strategy
        with precision.computing_in(self._config.precision, (group.layer for group in self._task.groups)):
            return strategy.experimental_local_results(strategy.run(on_replica, (batch,)))[0]

    def _compiled(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return tf.function(function, jit_compile=True) if self._config.xla else function

    def _differentiate(self, batch: Mapping[str, Tensor], seeds: Tensor) -> tuple[list[Tensor], dict[str, Tensor]]:
        """This replica's shares of the whole batch's gradients and mean losses."""
        for index, state in enumerate(self._seed_states):
            state.assign(tf.cast(seeds[index], state.dtype))
        variables, size = self.optimizers.variables, self._config.batch_size
        with tf.GradientTape() as tape:
            shares = {name: tf.reduce_sum(values) / size for name, values in self._task.losses(batch).items()}
            loss = shares["loss"] * self._loss_scale.value if self._loss_scale else shares["loss"]
        pairs = zip(tape.gradient(loss, variables), variables, strict=True)
        return [tf.zeros(v.shape) if g is None else tf.convert_to_tensor(g) for g, v in pairs], shares

    def _update(self, gradients: list[Tensor], means: dict[str, Tensor]) -> dict[str, Tensor]:
        figures = dict(means)
        if self._loss_scale:
            figures["loss_scale"] = tf.identity(self._loss_scale.value)
            gradients = [gradient / figures["loss_scale"] for gradient in gradients]
        norm = figures["gradient_norm"] = tf.linalg.global_norm(gradients)
        if self._config.clip_norm:
            gradients, _ = tf.clip_by_global_norm(gradients, self._config.clip_norm, norm)
        if self._loss_scale:
            is_finite = tf.math.is_finite(norm)
            self.optimizers.apply([tf.where(is_finite, gradient, 0.0) for gradient in gradients], means, ~is_finite)
            self._loss_scale.adjust(is_finite)
        else:
            self.optimizers.apply(gradients, means)
        return figures


def _readable(figures: Mapping[str, Any]) -> dict[str, float]:
    values = {name: float(value) for name, value in figures.items()}
    if values.get("loss_scale", 0) > 1 and not math.isfinite(values["gradient_norm"]):
        del values["gradient_norm"]  # The update was left out, and a lower scale may still help.
    return values
