"""tfcount's side of counting: a model folder through `tfcount.load`, or a SavedModel through its default signature."""

import sys
from pathlib import Path
from typing import Any

import tensorflow as tf

import tfcount
from benchmarks.performance.speed import sides


def main(model: str, precision: str | None = None) -> None:
    if Path(model, "saved_model.pb").exists():
        loaded = tf.saved_model.load(model)

        def count(image: str, question: str) -> int:
            inputs = {"image_bytes": tf.constant([Path(image).read_bytes()]), "question": tf.constant([question])}
            return int(loaded.signatures["serving_default"](**inputs)["count"][0])
    else:
        counter = tfcount.load(model, precision=precision)

        def count(image: str, question: str | None, **options: Any) -> int:
            return counter.count(image, question, **options).count

    sides.serve({"count": count})


if __name__ == "__main__":
    main(*sys.argv[1:])
