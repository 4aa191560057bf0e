"""Interrupts a training run in this process."""

import contextlib
import signal
from unittest import mock

from tfcount.training import loop


@contextlib.contextmanager
def signalled_at(step, number=signal.SIGINT):
    """The loop takes its steps one at a time, and gets the signal during that one."""
    check = loop._check_finite

    def signalling(values, done):
        if done == step:
            signal.raise_signal(number)
        check(values, done)

    with mock.patch.multiple(loop, _LOOP_SECONDS=0, _check_finite=signalling):
        yield
