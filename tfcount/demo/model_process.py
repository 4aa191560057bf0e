"""Keeps the page's models in a process of their own. Ending it cancels any work, and gives all the memory back."""

import contextlib
import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from tqdm import tqdm

from tfcount import startup
from tfcount.errors import TfcountError, first_line

SLOW, QUICK, QUESTIONS = LANES = range(3)  # Each serves one call at a time, and waits for no other lane.


class AbandonedError(Exception):
    """The call in hand is no longer wanted."""


class ModelProcess:
    """Runs the methods of `ModelCalls`. It starts at the first call, and again at the first after its end."""

    def __init__(self, backbone_dir: Path | None = None, precision: str | None = None) -> None:
        self.precision, self._backbone_dir = precision, backbone_dir
        self._lock, self._turns, self._is_closed = threading.Lock(), [threading.Lock() for _ in LANES], False
        self._running: tuple[Any, list[Connection]] | None = None

    def call(
        self, lane: int, name: str, *arguments: Any, goes_on: Callable[[str, float], bool] = lambda *_: True
    ) -> Any:
        """`goes_on` is told of the progress. Raises `AbandonedError` if it says no, or if `end` is called meanwhile."""
        with self._turns[lane]:
            process, lanes = running = self._started()
            try:
                lanes[lane].send((name, arguments))
                while (message := lanes[lane].recv())[0] == "progress":
                    lanes[lane].send(goes_on(*message[1]))
            except (EOFError, OSError):
                if self._running is not running:
                    raise AbandonedError from None
                self.end()
                raise TfcountError(
                    f"The model stopped, with the status {process.exitcode}. There may be too little memory."
                ) from None
        if message[0] == "error":
            raise message[1]
        return message[1]

    def end(self, for_good: bool = False) -> None:
        with self._lock:
            running, self._running, self._is_closed = self._running, None, self._is_closed or for_good
            if running:
                running[0].kill()
                running[0].join()

    def _started(self) -> tuple[Any, list[Connection]]:
        with self._lock:
            if self._is_closed:
                raise AbandonedError
            if not self._running:
                context = multiprocessing.get_context("spawn")
                near, far = zip(*(context.Pipe() for _ in LANES), strict=True)
                process = context.Process(target=_run, args=(far, self._backbone_dir, self.precision), daemon=True)
                process.start()
                for end in far:
                    end.close()
                self._running = process, list(near)
            return self._running


def _run(lanes: list[Connection], backbone_dir: Path | None, precision: str | None) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server, which ends this process.
    logging.getLogger("tfcount").addHandler(logging.NullHandler())
    tqdm.set_lock(threading.RLock())  # Its own is a semaphore, which a killed process would leak.
    startup.is_command_line = True
    startup.import_tensorflow()
    from tfcount import graphs
    from tfcount.demo.model_calls import ModelCalls

    graphs.trace_late()
    calls = ModelCalls(backbone_dir, precision)
    for lane in lanes:
        threading.Thread(target=_serve, args=(lane, calls), daemon=True).start()
    if server := multiprocessing.parent_process():
        server.join()  # It may have been killed.
    os._exit(0)


def _serve(lane: Connection, calls: Any) -> None:
    def progress(stage: str, share: float) -> None:
        lane.send(("progress", (stage, share)))
        if not lane.recv():
            raise AbandonedError

    with contextlib.suppress(EOFError, OSError):
        while True:
            name, arguments = lane.recv()
            try:
                lane.send(("result", getattr(calls, name)(*arguments, progress)))
            except (TfcountError, AbandonedError) as error:
                lane.send(("error", error))
            except Exception as error:  # The page must say why.
                lane.send(("error", TfcountError(f"{type(error).__name__}: {first_line(error)}")))
