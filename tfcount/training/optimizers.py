"""One AdamW for each group of weights, on a shared warm-up and cosine schedule."""

from collections.abc import Sequence

import keras

from tfcount._types import Tensor
from tfcount.configuration import Config
from tfcount.models.weights import named_weights
from tfcount.training.task import Group


class Optimizers:
    """Updates every group from one list of gradients.

    Attributes:
        variables: The trained weights, in the order in which `apply` takes their gradients.
        state: All that a checkpoint holds, by name: the weights, the step counts and Adam's moments.
        schedules: Each group's learning rate, as a function of the step.
    """

    def __init__(self, groups: Sequence[Group], config: Config) -> None:
        self.schedules = [_schedule(group.learning_rate, config) for group in groups]
        self.variables = [weight for group in groups for weight in group.layer.trainable_weights]
        self.state: dict[str, keras.Variable] = {}
        self._parts = []
        for index, (group, schedule) in enumerate(zip(groups, self.schedules, strict=True)):
            optimizer = keras.optimizers.AdamW(schedule, weight_decay=config.weight_decay, name="optimizer")
            optimizer.build(group.layer.trainable_weights)
            self._parts.append((optimizer, group.layer.trainable_weights))
            self.state |= _state(f"optimizer_{index}" if index else "optimizer", optimizer, group.layer)

    def apply(self, gradients: Sequence[Tensor]) -> None:
        remaining = iter(gradients)
        for optimizer, variables in self._parts:
            optimizer.apply([next(remaining) for _ in variables], variables)


def _schedule(peak: float, config: Config) -> keras.optimizers.schedules.LearningRateSchedule:
    decay_steps = max(config.max_steps - config.warmup_steps, 1)
    return keras.optimizers.schedules.CosineDecay(
        peak / 10, decay_steps, warmup_target=peak, warmup_steps=config.warmup_steps
    )


def _state(prefix: str, optimizer: keras.optimizers.Optimizer, layer: keras.layers.Layer) -> dict[str, keras.Variable]:
    """The moments are named after their weights, and not by Keras's own naming."""
    state = {**named_weights(layer), f"{prefix}/iterations": optimizer.iterations}
    by_name = {variable.name: variable for variable in optimizer.variables}
    for name, weight in named_weights(layer).items():
        for moment in ("momentum", "velocity") if weight.trainable else ():
            state[f"{prefix}/{moment}/{name}"] = by_name[f"{weight.path.replace('/', '_')}_{moment}"]
    return state
