"""One AdamW for each group of weights, on the config's schedule."""

from collections.abc import Mapping, Sequence

import keras
import tensorflow as tf

from tfcount._types import Tensor
from tfcount.configuration import Config
from tfcount.models.weights import named_weights
from tfcount.training import schedules
from tfcount.training.task import Group


class _FusedAdamW(keras.optimizers.Adam):
    """Keras's update in one kernel. Its own takes a dozen passes over the weights, which was a fifth of a step."""

    def update_step(self, gradient: Tensor, variable: tf.Variable, learning_rate: Tensor) -> None:
        index, step = self._get_variable_index(variable), tf.cast(self.iterations + 1, tf.float32)
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=self._momentums[index].value.handle,
            v=self._velocities[index].value.handle,
            beta1_power=self.beta_1**step,
            beta2_power=self.beta_2**step,
            lr=learning_rate,
            beta1=self.beta_1,
            beta2=self.beta_2,
            epsilon=self.epsilon,
            grad=gradient,
        )


class Optimizers:
    """Updates every group from one list of gradients.

    Attributes:
        variables: The trained weights, in the order in which `apply` takes their gradients.
        state: All that a checkpoint holds, by name: the weights, step counts, Adam's moments and the schedule's state.
        schedules: Each group's learning rate, as a function of the step.
    """

    def __init__(self, groups: Sequence[Group], config: Config) -> None:
        self._plateaus = schedules.Plateaus(config.plateau_steps) if config.get("schedule") == "plateau" else None
        self.schedules = [schedules.make(group.learning_rate, config, self._plateaus) for group in groups]
        self.variables = [weight for group in groups for weight in group.layer.trainable_weights]
        self.state: dict[str, keras.Variable] = dict(self._plateaus.state) if self._plateaus else {}
        self._parts = []
        for index, (group, schedule) in enumerate(zip(groups, self.schedules, strict=True)):
            optimizer = _FusedAdamW(schedule, weight_decay=config.weight_decay or None, name="optimizer")
            optimizer.build(group.layer.trainable_weights)
            self._parts.append((optimizer, group.layer.trainable_weights))
            self.state |= _state(f"optimizer_{index}" if index else "optimizer", optimizer, group.layer)

    def apply(self, gradients: Sequence[Tensor], figures: Mapping[str, Tensor]) -> None:
        """`figures` are the means of this step's losses."""
        remaining = iter(gradients)
        for optimizer, variables in self._parts:
            optimizer.apply([next(remaining) for _ in variables], variables)
        if self._plateaus:
            self._plateaus.observe(figures["accuracy"])


def _state(prefix: str, optimizer: keras.optimizers.Optimizer, layer: keras.layers.Layer) -> dict[str, keras.Variable]:
    """The moments are named after their weights, and not by Keras's own naming."""
    state = {**named_weights(layer), f"{prefix}/iterations": optimizer.iterations}
    by_name = {variable.name: variable for variable in optimizer.variables}
    for name, weight in named_weights(layer).items():
        for moment in ("momentum", "velocity") if weight.trainable else ():
            state[f"{prefix}/{moment}/{name}"] = by_name[f"{weight.path.replace('/', '_')}_{moment}"]
    return state
