"""Times the shipped models on one photograph. Run it on an idle machine, once the backbones are cached.

python benchmarks/latency.py [IMAGE]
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
    for verb, *others in (["caption"], ["count", "dogs"]):  # The smaller first, since the peak is that of both
        command = [sys.executable, "-m", "tfcount", verb, image, *others]
        report(f"A cold {verb}", functools.partial(subprocess.run, check=True, capture_output=True), [command] * 3)
        print(f"Its peak memory: {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20:.1f} GiB")  # On Linux

    captioner, pixels = tfcount.load("captioner"), read_image(image)
    captioner.caption(pixels)
    report("Captioning a new photograph", lambda crop: captioner.caption(pixels[crop:]), range(1, 10))

    counter = tfcount.load()
    counter.count(pixels, "dogs")
    report("Counting in a new photograph", lambda crop: counter.count(pixels[crop:], "dogs"), range(1, 10))
    counter.count(pixels, "dogs")
    report("A further question, on a new subject", lambda text: counter.count(pixels, text), SUBJECTS)
    report("A further question, on a subject seen before", lambda text: counter.count(pixels, text), SUBJECTS)


if __name__ == "__main__":
    main(*sys.argv[1:])
