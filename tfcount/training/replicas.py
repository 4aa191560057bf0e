"""The devices that train together, on one machine or on several, and what they tell each other between steps."""

import contextlib
import json
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfcount.configuration.schema import Config
from tfcount.errors import TfcountError
from tfcount.training import cluster
from tfcount.training.batching import BatchPart
from tfcount.types import Tensor

_LOST_CONTACT = (tf.errors.UnavailableError, tf.errors.AbortedError, tf.errors.CancelledError)

_log = logging.getLogger(__name__)


class Replicas:
    """A `tf.distribute` strategy, in which this process is worker number `worker` of `num_workers`.

    Worker 0 is the chief. Every worker must call `from_chief`, `copy_from_chief` and `any` in the same order.
    """

    def __init__(self, strategy: tf.distribute.Strategy | None = None, worker: int = 0, num_workers: int = 1) -> None:
        self.strategy = strategy or tf.distribute.get_strategy()
        self.count, self.is_chief, self._is_alone = self.strategy.num_replicas_in_sync, worker == 0, num_workers == 1
        own = self.count // num_workers
        self._parts = [BatchPart(index, self.count) for index in range(worker * own, (worker + 1) * own)]

    def feed(self, batches_of: Callable[[BatchPart], tf.data.Dataset]) -> Callable[[], dict[str, Tensor]]:
        """Returns a function for a graph, which gives what `strategy.run` takes. It reads only this process's rows."""
        iterators = [iter(batches_of(part)) for part in self._parts]
        return lambda: self._one_each([next(iterator) for iterator in iterators])

    def any(self, is_true: bool) -> bool:
        return is_true if self._is_alone else bool(self._sum(np.float32(is_true)))

    def from_chief(self, value: Any) -> Any:
        """The chief's `value`, which is anything that JSON can hold."""
        if self._is_alone:
            return value
        text = np.frombuffer(json.dumps(value).encode(), np.uint8).astype(np.float32)
        size = int(self._chiefs(np.float32(len(text))))
        return json.loads(self._chiefs(np.resize(text, size)).astype(np.uint8).tobytes())

    def copy_from_chief(self, variables: Iterable[keras.Variable]) -> None:
        for variable in () if self._is_alone else variables:
            variable.assign(self._chiefs(variable.numpy().astype(np.float64)))

    def _chiefs(self, values: Any) -> np.ndarray:
        return self._sum(values if self.is_chief else np.zeros_like(values))

    def _sum(self, values: Any) -> np.ndarray:
        """Over the workers, each of which counts once, however many replicas it has."""
        parts = [values, *[np.zeros_like(values)] * (len(self._parts) - 1)]
        return np.asarray(self.strategy.reduce("SUM", self._one_each([tf.constant(part) for part in parts]), None))

    def _one_each(self, parts: Any) -> Any:
        remaining = iter(parts)
        return self.strategy.experimental_distribute_values_from_function(lambda _: next(remaining))


@contextlib.contextmanager
def started(config: Config, data: Mapping[str, Any]) -> Iterator[Replicas]:
    """Every GPU that TensorFlow sees, or else the CPU, on each machine that `TF_CONFIG` names.

    `data` has the fingerprints of the run's inputs, by their flags.
    """
    machines = cluster.from_environment()
    try:
        replicas = _join(machines) if machines else _on_this_machine()
        own = json.loads(json.dumps({**{f"--config.{key}": value for key, value in config.to_dict().items()}, **data}))
        chiefs = replicas.from_chief(own)
        differing = [flag for flag in own if own[flag] != chiefs.get(flag)]
        if replicas.any(bool(differing)):
            which = f"This worker's {differing[0]}" if differing else "Another worker's config or data"
            raise TfcountError(f"{which} is not the chief's. Give every worker the same command and records.")
        if config.batch_size < replicas.count:
            raise TfcountError(
                f"A batch of {config.batch_size} cannot be divided among {replicas.count} devices. Raise "
                "--config.batch_size, or name fewer GPUs in CUDA_VISIBLE_DEVICES."
            )
        _log.info("Training on %s, in %s.", _describe(replicas.count), config.precision)
        yield replicas
    except _LOST_CONTACT as error:
        if not machines:
            raise
        raise TfcountError(
            "Another worker has stopped, or cannot be reached. Start the same command on every worker again, and it "
            "goes on from the last checkpoint."
        ) from error


def _join(machines: cluster.Cluster) -> Replicas:
    _log.info("This is worker %d of %d. Waiting for the others.", machines.index, len(machines.addresses))
    return Replicas(tf.distribute.MultiWorkerMirroredStrategy(), machines.index, len(machines.addresses))


def _on_this_machine() -> Replicas:
    devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
    return Replicas(tf.distribute.MirroredStrategy(devices)) if len(devices) > 1 else Replicas()


def _describe(count: int) -> str:
    kind = "GPU" if tf.config.list_logical_devices("GPU") else "CPU"
    return f"{count} {kind}s" if count > 1 else f"one {kind}"
