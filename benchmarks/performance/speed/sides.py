"""The two sides of a comparison, each in a process of its own that works only when asked. Standard library only."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[3]
_SETTLE_SECONDS = 0.05  # Idle thread pools spin for a moment, and would slow the other side.


class Side:
    """A process that answers each line of JSON with one."""

    def __init__(self, python: str | Path, module: str, *arguments: object, root: Path = ROOT) -> None:
        """`root` is where it runs, and so whose `tfcount` it imports first."""
        self._errors = tempfile.TemporaryFile("w+")  # noqa: SIM115
        command = [python, "-m", f"benchmarks.performance.speed.{module}", *map(str, arguments)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self._errors}
        self._process = subprocess.Popen(command, cwd=root, text=True, **pipes)

    def ask(self, **request: Any) -> Any:
        time.sleep(_SETTLE_SECONDS)
        print(json.dumps(request), file=self._process.stdin, flush=True)
        if not (line := self._process.stdout.readline()):
            self._errors.seek(0)
            sys.exit(f"{self._errors.read()}\n{' '.join(map(str, self._process.args))} failed.")
        return json.loads(line)

    def __enter__(self) -> "Side":
        return self

    def __exit__(self, *_: object) -> None:
        self._process.communicate()
        self._errors.close()


def serve(work: Mapping[str, Callable[..., Any]]) -> None:
    """Runs the function that each request's `do` names. `gib` is the most that memory has grown since the first."""
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak
    before = _memory("VmRSS")
    for request in map(json.loads, sys.stdin):
        start = time.perf_counter()
        result = work[request.pop("do")](**request)
        reply = {"seconds": time.perf_counter() - start, "result": result, "gib": _memory("VmHWM") - before}
        print(json.dumps(reply), flush=True)


def run(*command: object) -> tuple[float, float]:
    """A whole command's seconds, and its peak memory in GiB."""
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), cwd=ROOT, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            output.seek(0)
            sys.exit(f"{output.read()[-3000:]}\n{' '.join(process.args)} failed.")
        return time.perf_counter() - start, usage.ru_maxrss / 2**20


def _memory(kind: str) -> float:
    return int(re.findall(rf"{kind}:(.*)kB", Path("/proc/self/status").read_text())[0]) / 2**20
