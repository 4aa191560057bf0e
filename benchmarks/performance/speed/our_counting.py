"""tfcount's side of counting, through `tfcount.load`."""

import sys
from typing import Any

import tfcount
from benchmarks.performance.speed import sides


def main(model: str, precision: str | None = None) -> None:
    counter = tfcount.load(model, precision=precision)

    def count(image: str, question: str | None, **options: Any) -> int:
        return counter.count(image, question, **options).count

    sides.serve({"count": count})


if __name__ == "__main__":
    main(*sys.argv[1:])
