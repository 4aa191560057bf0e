"""One AdamW for each group of weights, on the config's schedule."""

from collections.abc import Iterator, Mapping, Sequence

import keras
import tensorflow as tf
from keras.optimizers.schedules import LearningRateSchedule

from tfcount.configuration.schema import Config
from tfcount.io.weights import named_weights
from tfcount.training import schedules
from tfcount.training.task import Group
from tfcount.types import Tensor

_BETAS, _EPSILON = {"beta1": 0.9, "beta2": 0.999}, 1e-7


class _AdamW:
    """The update of `keras.optimizers.AdamW`, in TensorFlow's fused kernel, on the calling replica's own weights.

    Keras's takes a dozen passes over the weights, and sums over the replicas itself, which is too late for clipping.
    """

    def __init__(self, name: str, layer: keras.layers.Layer, schedule: LearningRateSchedule, decay: float) -> None:
        self._schedule, self._decay, weights = schedule, decay, named_weights(layer)
        self.trained = {path: weight for path, weight in weights.items() if weight.trainable}
        self._iterations = keras.Variable(0, dtype="int64", trainable=False)
        self._momentums, self._velocities = (
            {path: keras.Variable("zeros", weight.shape, trainable=False) for path, weight in self.trained.items()}
            for _ in range(2)
        )
        self.state = {
            **weights,
            f"{name}/iterations": self._iterations,
            **{f"{name}/momentum/{path}": moment for path, moment in self._momentums.items()},
            **{f"{name}/velocity/{path}": moment for path, moment in self._velocities.items()},
        }

    def apply(self, gradients: Iterator[Tensor], is_skipped: Tensor) -> None:
        # Not a `tf.cond`, whose branch TensorFlow sometimes runs before an earlier read of the weights.
        rate, step = tf.where(is_skipped, 0.0, self._schedule(self._iterations)), self._iterations + 1
        betas = {name: tf.where(is_skipped, 1.0, beta) for name, beta in _BETAS.items()}
        powers = {f"{name}_power": beta ** tf.cast(step, tf.float32) for name, beta in _BETAS.items()}
        for path, weight in self.trained.items():
            if self._decay:
                weight.assign(weight * (1 - self._decay * rate))
            tf.raw_ops.ResourceApplyAdam(
                var=weight.handle,
                m=self._momentums[path].handle,
                v=self._velocities[path].handle,
                lr=rate,
                epsilon=_EPSILON,
                grad=next(gradients),
                **betas,
                **powers,
            )
        self._iterations.assign(step - tf.cast(is_skipped, tf.int64))


class Optimizers:
    """Updates every group from one list of gradients.

    Attributes:
        variables: The trained weights, in the order in which `apply` takes their gradients.
        state: The weights, step counts, Adam's moments and the schedule's state, by their names in a checkpoint.
        schedules: Each group's learning rate, as a function of the step.
    """

    def __init__(self, groups: Sequence[Group], config: Config) -> None:
        self._plateaus = schedules.plateaus_of(config)
        self.schedules = [schedules.make(group.learning_rate, config, self._plateaus) for group in groups]
        self._parts = [
            _AdamW(f"optimizer_{index}" if index else "optimizer", group.layer, schedule, config.weight_decay)
            for index, (group, schedule) in enumerate(zip(groups, self.schedules, strict=True))
        ]
        self.variables = [weight for part in self._parts for weight in part.trained.values()]
        self.state = {name: variable for part in self._parts for name, variable in part.state.items()}
        self.state |= self._plateaus.state if self._plateaus else {}

    def apply(self, gradients: Sequence[Tensor], figures: Mapping[str, Tensor], is_skipped: Tensor = False) -> None:
        """`figures` are the means of this step's losses. Skipping, with finite gradients, leaves Adam as it was."""
        remaining = iter(gradients)
        for part in self._parts:
            part.apply(remaining, is_skipped)
        if self._plateaus:
            self._plateaus.observe(figures["accuracy"])
