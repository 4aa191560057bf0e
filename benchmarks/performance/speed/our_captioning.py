"""The shipped captioner, through `tfcount.load`."""

import tfcount
from benchmarks.performance.speed import sides

if __name__ == "__main__":
    captioner = tfcount.load("captioner")
    sides.serve({"caption": lambda image: captioner.caption(image).caption})
