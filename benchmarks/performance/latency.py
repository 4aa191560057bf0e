"""Times the shipped captioner on one photograph. Run it on an idle machine, once the backbone is cached.

python -m benchmarks.performance.latency [IMAGE]
"""

import functools
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import tfcount
from tfcount.images.decode import read_image

EXAMPLE = Path(__file__).parents[2] / "examples/coins.jpg"


def report(name: str, work: Callable[..., object], inputs: Iterable[object]) -> None:
    seconds = []
    for value in inputs:
        start = time.perf_counter()
        work(value)
        seconds.append(time.perf_counter() - start)
    print(f"{name}: {statistics.median(seconds):.3f} s (median of {len(seconds)})")


def main(image: str = str(EXAMPLE)) -> None:
    command = [sys.executable, "-m", "tfcount", "caption", image]
    report("A cold caption", functools.partial(subprocess.run, check=True, capture_output=True), [command] * 3)
    print(f"Its peak memory: {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20:.1f} GiB")  # On Linux

    captioner, pixels = tfcount.load("captioner"), read_image(image)
    captioner.caption(pixels)
    report("Captioning a new photograph", lambda crop: captioner.caption(pixels[crop:]), range(1, 10))


if __name__ == "__main__":
    main(*sys.argv[1:])
