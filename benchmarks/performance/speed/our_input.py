"""The training input alone, and `TFRecordDataset` merely reading as many of the same records."""

import collections
import itertools
import sys
from pathlib import Path

import tensorflow as tf

from benchmarks.performance.speed import generated_tasks, sides


def main(case: str, path: str) -> None:
    task = generated_tasks.make(case, Path(path), {"max_steps": 10**6})
    size, records = task.config.batch_size, task.inputs.train[0]
    files = [str(records.path / shard["file"]) for shard in records.manifest["shards"]]
    read = tf.data.TFRecordDataset(files, num_parallel_reads=tf.data.AUTOTUNE).repeat().batch(size).prefetch(2)
    sources = {"feed": iter(task.batches(0)), "read": iter(read)}

    def take(source: str, batches: int) -> int:
        collections.deque(itertools.islice(sources[source], batches), 0)
        return size * batches

    sides.serve({"take": take})


if __name__ == "__main__":
    main(*sys.argv[1:])
