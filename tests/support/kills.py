"""Kills a command with SIGKILL at random points, or fills its disk, in real processes.

Each run is forked from a server that has imported TensorFlow and tfcount but run nothing, which saves the start-up.
"""

import collections
import contextlib
import dataclasses
import importlib
import logging
import multiprocessing
import os
import random
import resource
import signal
import sys
import tempfile
import time
from unittest import mock

_OURS = (
    "captioning.task counting.tiled.task counting.paper.question_task training.loop workflows.export workflows.train"
)
_PRELOADED = ["inflect", "keras_hub", *(f"tfcount.{name}" for name in _OURS.split())]
_CHANGES = ("open", "os.mkdir", "os.remove", "os.rename", "os.rmdir")
_LONGEST_SECONDS = 300


@dataclasses.dataclass
class Outcome:
    status: int
    err: str
    seconds: float

    @property
    def was_killed(self):
        return self.status == -signal.SIGKILL


def run(*arguments, kill_after=None, kill_at_change=None, max_file_bytes=None, constants=None):
    """Runs `tfcount ARGUMENTS` to its end, unless it is killed.

    Args:
        kill_after: Seconds.
        kill_at_change: A folder and a number n. The kill comes just before Python's nth change under that folder,
            counting from 0. This reaches the gaps that are too short for a clock to hit.
        max_file_bytes: Writes past this size fail, as on a full disk.
        constants: Module attributes to set first, by dotted name.
    """
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([*_PRELOADED, __name__])
    reader, writer = context.Pipe(duplex=False)  # A file would be held to `max_file_bytes` too.
    with tempfile.TemporaryDirectory() as scratch, reader:
        settings = (scratch, kill_at_change, max_file_bytes, constants or {})
        process = context.Process(target=_main, args=(list(map(str, arguments)), writer, *settings))
        with mock.patch.dict(os.environ, TF_CPP_MIN_LOG_LEVEL="3"):  # As the command sets it before its import
            process.start()
        writer.close()
        start, err = time.monotonic(), b""
        deadline = start + (_LONGEST_SECONDS if kill_after is None else kill_after)
        try:
            while reader.poll(max(deadline - time.monotonic(), 0)) and (more := os.read(reader.fileno(), 2**16)):
                err += more
            process.join(max(deadline - time.monotonic(), 0))
        finally:
            process.kill()
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)  # With any process that it started
            process.join()
        return Outcome(process.exitcode, err.decode(errors="replace"), time.monotonic() - start)


def at_random_times(number, seconds, attempt, seed=0):
    """Calls `attempt(kill_after)`, which returns an `Outcome`, until `number` runs have really been killed."""
    draw, counts = random.Random(seed), collections.Counter()
    while counts[True] < number:
        outcome = attempt(draw.uniform(0, seconds))
        assert outcome.was_killed or outcome.status == 0, outcome.err
        counts[outcome.was_killed] += 1
        seconds = seconds if outcome.was_killed else outcome.seconds  # The machine's load changes.
        assert counts[False] <= 2 * number, "Most runs end before their kill."


def kill_before_change(folder, number):
    """Makes this process kill itself: see `kill_at_change`."""
    left = [number]

    def hook(event, details):
        if event not in _CHANGES or (event == "open" and not details[2] & (os.O_WRONLY | os.O_RDWR)):
            return
        is_in_tree = event in ("os.remove", "os.rmdir") and details[1] != -1  # rmtree gives bare names.
        if is_in_tree or str(details[0]).startswith(str(folder)):
            left[0] -= 1
            if left[0] < 0:
                os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(hook)


def _main(arguments, stderr, scratch, kill_at_change, max_file_bytes, constants):
    from tfcount.cli.main import main

    os.setsid()
    os.dup2(stderr.fileno(), 2)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    logging.getLogger("tensorflow").setLevel(logging.ERROR)  # The command does this only if it imports TensorFlow.
    tempfile.tempdir = scratch  # A killed run cannot remove its own.
    for name, value in constants.items():
        module, _, attribute = name.rpartition(".")
        setattr(importlib.import_module(module), attribute, value)
    if max_file_bytes is not None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_bytes, max_file_bytes))
    if kill_at_change:
        kill_before_change(*kill_at_change)
    sys.argv = ["tfcount", *arguments]
    main()
