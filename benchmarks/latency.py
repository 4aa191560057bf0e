"""Times the shipped counter on one photograph. Run it on an idle machine, once the backbone is cached.

python benchmarks/latency.py [IMAGE]
"""

import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import tfcount
from tfcount.images.decode import read_image

EXAMPLE = Path(__file__).parent.parent / "examples/coins.jpg"
SUBJECTS = ("apples", "boats", "chairs", "drums", "eggs", "flags", "goats", "hats", "ladders")


def report(name: str, work: Callable[..., object], inputs: Iterable[object]) -> None:
    seconds = []
    for value in inputs:
        start = time.perf_counter()
        work(value)
        seconds.append(time.perf_counter() - start)
    print(f"{name}: {statistics.median(seconds):.3f} s (median of {len(seconds)})")


def main(image: str = str(EXAMPLE)) -> None:
    command = [sys.executable, "-m", "tfcount", "count", image]
    report("Cold command", lambda text: subprocess.run([*command, text], check=True, capture_output=True), SUBJECTS[:3])
    print(f"Its peak memory: {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20:.1f} GiB")  # On Linux

    counter, pixels = tfcount.load(), read_image(image)
    counter.count(pixels, "dogs")
    report("A new photograph", lambda crop: counter.count(pixels[crop:], "dogs"), range(1, 10))
    counter.count(pixels, "dogs")
    report("A further question, on a new subject", lambda text: counter.count(pixels, text), SUBJECTS)
    report("A further question, on a subject seen before", lambda text: counter.count(pixels, text), SUBJECTS)


if __name__ == "__main__":
    main(*sys.argv[1:])
