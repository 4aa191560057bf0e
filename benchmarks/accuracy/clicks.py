"""Counts the clicks that a simulated person needs on the page until every object has exactly one mark.

    python -m benchmarks.accuracy.clicks IMAGES TABLE.jsonl WAY... [--model=counter]

A row has `image`, `question`, `true_boxes`, `examples` and `source`. The ways to work are:

    name     Type the question, which is free, and correct each fault by hand
    example  Draw the row's first example, which is one click, and correct each fault by hand
    taught   The same, with each correction carried over to its look-alikes

The person takes the commoner kind of fault first, misses or false marks, and of those the one nearest their middle.
They never undo, so a wrong look-alike costs a click like any other fault.
"""

import argparse
import collections
import json
import time
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.accuracy.many_things import paired
from tfcount.demo.corrections import Count, Edit, Sketch
from tfcount.demo.model_calls import ModelCalls
from tfcount.images import headers


def silent(stage: str, share: float) -> None:
    pass


def faults(count: Count, true: np.ndarray) -> tuple[np.ndarray, list[Any]]:
    """Returns the missed objects' boxes, and the false marks. A person's own mark is on the object that they meant."""
    found = sorted((mark for mark in count.kept if mark.score), key=lambda mark: -(mark.score or 0))
    left = np.delete(true, [int(edit.id[1:]) for edit in count.edits if edit.adds], axis=0)
    objects = paired([mark.box for mark in found], left)
    missed = np.delete(left, objects[objects >= 0], axis=0)
    return missed, [mark for mark, own in zip(found, objects, strict=True) if own < 0]


def next_edit(count: Count, true: np.ndarray, size: Any) -> Edit | None:
    missed, false = faults(count, true)
    if not (len(missed) or false):
        return None
    centres = np.reshape(missed if len(missed) >= len(false) else [own.box for own in false], (-1, 2, 2)).mean(axis=1)
    at = int(np.argmin(np.linalg.norm(centres - centres.mean(axis=0), axis=1)))
    if len(missed) < len(false):
        return Edit(f"-{len(count.edits)}", removes=false[at])
    done = [int(edit.id[1:]) for edit in count.edits if edit.adds]
    number = next(n for n in np.flatnonzero(np.all(true == missed[at], axis=1)) if n not in done)
    return Edit(f"+{number}", adds=count.mark_at(*centres[at], count.kinds[0], size))


def clicks(calls: ModelCalls, model: str, file: Path, row: dict[str, Any], way: str, seconds: list[float]) -> int:
    true, (size,) = np.array(row["true_boxes"], float), headers.upright_sizes([file])
    sketch, question = (Sketch(), row["question"]) if way == "name" else (Sketch((tuple(row["examples"][0]),)), "")
    count = calls.count(model, file, question, sketch, None, silent)
    if way != "taught":
        return len(sketch.examples) + sum(map(len, faults(count, true)))
    while edit := next_edit(count, true, size):
        if not count.edits:
            calls.prepare(model, file, count, silent)
        start = time.perf_counter()
        count = count.with_edit(calls.follow(model, file, count.with_edit(edit), edit, silent))
        seconds.append(time.perf_counter() - start)
    return 1 + len(count.edits)


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    for name, options in {"images": {}, "table": {}, "ways": {"nargs": "+"}, "--model": {"default": "counter"}}.items():
        parser.add_argument(name, **options)
    given = parser.parse_args()
    calls, seconds = ModelCalls(None, "float32"), list[float]()
    totals = collections.defaultdict[str, collections.Counter[str]](collections.Counter)
    for row in map(json.loads, Path(given.table).read_text().splitlines()):
        own = {
            way: clicks(calls, given.model, Path(given.images, row["image"]), row, way, seconds) for way in given.ways
        }
        for source in ("All", row["source"]):
            totals[source].update(own, photographs=1, objects=len(row["true_boxes"]))
    columns = ["photographs", "objects", *given.ways]
    print(f"| Source | {' | '.join(columns)} |")
    for source in sorted(totals):
        print(f"| {source} | {' | '.join(str(totals[source][name]) for name in columns)} |")
    if seconds:
        print(
            "Seconds for a correction: median {:.2f}, 95% {:.2f}, most {:.2f}".format(
                *np.quantile(seconds, (0.5, 0.95, 1))
            )
        )


if __name__ == "__main__":
    main()
