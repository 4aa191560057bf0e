"""Calls `tfcount.learn` in a process of its own, which can be ended and gives all its memory back."""

import logging.handlers
import multiprocessing
import signal
import sys
import tempfile
from collections.abc import Mapping
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import tfcount
from tfcount import startup
from tfcount.counting.lesson_reports import LessonReport
from tfcount.errors import TfcountError, first_line


class Learner:
    """Starts at once. Its temporary files go into `work`, which the caller removes."""

    def __init__(self, work: Path, arguments: Mapping[str, Any]) -> None:
        context = multiprocessing.get_context("spawn")
        self._outcome, sender = context.Pipe(duplex=False)
        with sender:
            self._process = context.Process(target=_learn, args=(sender, work, arguments), daemon=True)
            self._process.start()

    def kill(self) -> None:
        self._process.kill()

    def result(self) -> tuple[list[LessonReport], list[str]]:
        """Waits for each subject's report, and the warnings."""
        with self._outcome:
            try:
                outcome = self._outcome.recv()
            except EOFError:
                outcome = None
        self._process.join()
        if not isinstance(outcome, tuple):
            raise TfcountError(outcome or f"Learning stopped, with the status {self._process.exitcode}.")
        return outcome


def _learn(sender: Connection, work: Path, arguments: Mapping[str, Any]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server, which ends this process.
    tempfile.tempdir, startup.is_command_line = str(work), True
    logging.getLogger("tfcount").addHandler(warnings := logging.handlers.BufferingHandler(sys.maxsize))
    logging.getLogger("tfcount").propagate = False
    try:
        sender.send((tfcount.learn(**arguments).subjects, [record.getMessage() for record in warnings.buffer]))
    except Exception as error:  # The page must say why.
        sender.send(str(error) if isinstance(error, TfcountError) else first_line(error))
