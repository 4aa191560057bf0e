"""The training loop: logging, checkpoints and early stopping. It knows nothing of the task."""

import collections
import contextlib
import dataclasses
import functools
import logging
import math
import signal
import threading
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
from tqdm import tqdm

from tfcount.configuration.schema import Config
from tfcount.errors import TfcountError
from tfcount.progress import report
from tfcount.training.replicas import Replicas
from tfcount.training.step import TrainStep
from tfcount.training.summaries import Summaries
from tfcount.training.task import Task
from tfcount.training.workdir import Progress, Workdir
from tfcount.wording import describe_figures

_LOG_STEPS = 25
_LOOP_SECONDS = 2  # Steps run in a graph until the next log, or for about this long, so that a signal is soon heeded.

_log = logging.getLogger(__name__)


class Loop:
    """Trains `task` in `workdir`, from its last checkpoint if it has one.

    Of several workers, only the chief reads and writes checkpoints, and it alone evaluates, on the whole dev set.
    """

    def __init__(
        self, task: Task[Any, Any], config: Config, workdir: Workdir, replicas: Replicas | None = None
    ) -> None:
        self._task, self._config, self._workdir, self._replicas = task, config, workdir, replicas or Replicas()
        self._step = TrainStep(task, config, self._replicas)
        self._optimizers, self._state = self._step.optimizers, self._step.state
        self._summaries = Summaries(workdir.tensorboard)

    def run(self) -> Progress:
        progress = self._workdir.restore_checkpoint(self._state) or Progress()
        self._follow_chief(progress)
        self._replicas.copy_from_chief(self._state.values())
        if progress.step:
            _log.info(
                "%s step %d.", "Already finished at" if self._is_done(progress) else "Resuming from", progress.step
            )
        with contextlib.closing(self._summaries), _deferred_signals() as interrupted:
            if not progress.step:
                self._evaluate(progress)  # So that training never leaves a model worse than the one it began with
            self._train(progress, interrupted)
            self._follow_chief(progress)  # No worker leaves before the last checkpoint is saved.
        return progress

    def _train(self, progress: Progress, interrupted: threading.Event) -> None:
        config, recent = self._config, collections.defaultdict(list)
        take_steps = self._step.loop(self._replicas.feed(functools.partial(self._task.batches, progress.step)))
        affordable = 1
        with tqdm(total=config.max_steps, initial=progress.step, desc="Training", unit="step", disable=None) as bar:
            while not self._is_done(progress):
                due = (period - progress.step % period for period in (_LOG_STEPS, config.checkpoint_steps))
                number, began = min(affordable, *due, config.max_steps - progress.step), time.monotonic()
                for values in take_steps(range(progress.step, progress.step + number)):
                    progress.step += 1
                    _check_finite(values, progress.step)
                    for name, value in values.items():
                        recent[name].append(value)
                step_time = (time.monotonic() - began + 1e-3) / number
                affordable = self._replicas.from_chief(int(_LOOP_SECONDS / step_time) or 1)
                bar.update(number)
                report("Training", progress.step / config.max_steps)
                is_checkpoint = progress.step % config.checkpoint_steps == 0 or progress.step == config.max_steps
                if is_checkpoint or progress.step % _LOG_STEPS == 0:
                    means = {name: float(np.mean(recent.pop(name))) for name in list(recent)}
                    rate = self._optimizers.schedules[0](progress.step)
                    self._summaries.write("train", {**means, "learning_rate": rate}, progress.step)
                    bar.set_postfix(loss=f"{means['loss']:.3f}", refresh=False)
                if is_checkpoint:
                    self._evaluate(progress)
                must_stop = self._replicas.any(interrupted.is_set())
                if (is_checkpoint or must_stop) and self._replicas.is_chief:
                    self._workdir.save_checkpoint(self._state, progress)
                if must_stop:
                    self._follow_chief(progress)  # TensorFlow ends every worker once one has left.
                    _log.info("Saved step %d. The same command goes on from there.", progress.step)
                    raise KeyboardInterrupt
        if 0 < progress.step < config.max_steps:
            _log.info("Stopped early: no better dev score in %d evaluations.", progress.evaluations_since_best)

    def _evaluate(self, progress: Progress) -> None:
        if self._replicas.is_chief:
            self._keep_if_best(progress)
        self._follow_chief(progress)

    def _follow_chief(self, progress: Progress) -> None:
        vars(progress).update(self._replicas.from_chief(dataclasses.asdict(progress)))

    def _keep_if_best(self, progress: Progress) -> None:
        figures = self._task.evaluate()
        self._summaries.write("dev", figures, progress.step)
        self._summaries.flush()
        is_best = not progress.best or _merit(figures) > _merit(progress.best)
        progress.evaluations_since_best += 1
        if not progress.step:
            progress.first = figures
        if is_best:
            # Before the checkpoint: a run that dies in between repeats these steps, and saves the model again.
            self._task.save_model(self._workdir.model)
            progress.best, progress.best_step, progress.evaluations_since_best = figures, progress.step, 0
        _log.info("Step %d, dev: %s%s", progress.step, describe_figures(figures), " (best)" if is_best else "")

    def _is_done(self, progress: Progress) -> bool:
        is_out_of_patience = 0 < self._config.patience <= progress.evaluations_since_best
        return bool(progress.step >= self._config.max_steps or is_out_of_patience or not self._optimizers.variables)


def _check_finite(values: dict[str, float], step: int) -> None:
    if name := next((name for name, value in values.items() if not math.isfinite(value)), None):
        raise TfcountError(
            f"The {name.replace('_', ' ')} is not finite at step {step}. The last checkpoint and the best model are "
            "kept. Try a lower --config.learning_rate."
        )


def _merit(figures: dict[str, float]) -> tuple[float, float]:
    """On a small dev set, scores often tie."""
    return figures["score"], -figures.get("rmse", 0.0)


@contextlib.contextmanager
def _deferred_signals() -> Iterator[threading.Event]:
    """Turns Ctrl-C and SIGTERM into an event, so that the steps in hand can finish and be saved."""
    received = threading.Event()
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.signal(number, lambda *_: received.set()) for number in numbers}
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
