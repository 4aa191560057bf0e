"""Learning rates: warm-up and cosine decay, or one of the two schedules in the counting paper's appendix B.2."""

import keras
from keras import ops
from keras.optimizers.schedules import CosineDecay, ExponentialDecay, LearningRateSchedule

from tfcount.configuration.schema import Config, CosineSchedule, DecaySchedule
from tfcount.types import Tensor


class Plateaus:
    """Counts the windows of `steps` steps whose mean accuracy is no better than the best window's so far.

    Its `state` is in variables, so that it runs inside a compiled step and is part of a checkpoint.
    """

    def __init__(self, steps: int) -> None:
        self._steps = steps
        starts = {"seen": 0.0, "total": 0.0, "best": -1.0, "count": 0.0}
        self.state = {f"plateaus/{name}": keras.Variable(start, trainable=False) for name, start in starts.items()}
        self._seen, self._total, self._best, self.count = self.state.values()

    def observe(self, accuracy: Tensor) -> None:
        seen, total = self._seen + 1, self._total + accuracy
        is_full = seen >= self._steps
        self.count.assign_add(ops.cast(is_full & (total / seen <= self._best), "float32"))
        self._best.assign(ops.where(is_full, ops.maximum(self._best, total / seen), self._best))
        self._seen.assign(ops.where(is_full, 0.0, seen))
        self._total.assign(ops.where(is_full, 0.0, total))


class _PlateauDecay(LearningRateSchedule):
    def __init__(self, peak: float, decay: float, plateaus: Plateaus) -> None:
        self._peak, self._decay, self._plateaus = peak, decay, plateaus

    def __call__(self, step: Tensor) -> Tensor:
        return self._peak * ops.power(self._decay, self._plateaus.count)


def plateaus_of(config: Config) -> Plateaus | None:
    return (
        Plateaus(config.plateau_steps) if isinstance(config, DecaySchedule) and config.schedule == "plateau" else None
    )


def make(peak: float, config: Config, plateaus: Plateaus | None) -> LearningRateSchedule:
    if isinstance(config, DecaySchedule):
        return _PlateauDecay(peak, config.decay, plateaus) if plateaus else ExponentialDecay(peak, 1, config.decay)
    warmup = config.warmup_steps if isinstance(config, CosineSchedule) else 0
    return CosineDecay(peak / 10, max(config.max_steps - warmup, 1), warmup_target=peak, warmup_steps=warmup)
