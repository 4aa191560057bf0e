"""Scores a counter on photographs of many alike things, for each `source` in a table and for all of them.

    python -m benchmarks.accuracy.many_things IMAGES TABLE.jsonl WAY... [--model=counter]

A row has `image`, `question` and `count`, and may have `source`, `true_boxes` and `examples`. The ways to ask are:

    examples     From all of the row's examples
    example      From the first alone
    threshold:P  As `examples`, with the peaks over the probability P and suppression at IoU 0.4, in place of IRLC
    name         By the question
    wrong        By the names of four other things, where the right count is 0
"""

import argparse
import collections
import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

import tfcount
from tfcount.counting.tiled.matching import exemplars, head, search
from tfcount.results import CountResult

_WRONG_NAMES = "batteries bottles buttons candles coins cookies keys lemons mushrooms pencils screws shells".split()


def paired(boxes: Sequence[Sequence[float]], true: np.ndarray) -> np.ndarray:
    """Returns each box's object, or -1. A box is right if its centre is in a labelled box that no other has taken."""
    is_free, middles, objects = np.ones(len(true), bool), (true[:, :2] + true[:, 2:]) / 2, np.full(len(boxes), -1)
    for at, centre in enumerate(np.reshape(boxes, (-1, 2, 2)).mean(axis=1)):
        if (holds := is_free & np.all((true[:, :2] <= centre) & (centre <= true[:, 2:]), axis=1)).any():
            objects[at] = np.argmin(np.where(holds, np.abs(middles - centre).sum(axis=1), np.inf))
            is_free[objects[at]] = False
    return objects


def hits(boxes: Sequence[Sequence[float]], true: np.ndarray) -> int:
    return int(np.sum(paired(boxes, true) >= 0))


def with_threshold(matcher: Any, probability: float) -> Callable[[bool], Any]:
    """Stands in for the matcher's own picker."""

    @tf.function(input_signature=[matcher.tile_specs, exemplars.specs(matcher.head.width)], autograph=False)
    def pick_in(tile: Any, pooled: Any) -> search.Matches:
        centres, _ = matcher.head(tile, pooled, regions=1)
        margins = centres["logits"][0] - np.log(probability / (1 - probability))
        cells = tf.cast(tf.where((margins > 0) & (centres["below_peak"][0] == 0))[:, 0], tf.int32)
        boxes = head.boxes_at(centres["shapes"], cells[None], exemplars.typical_side(pooled)[:, None, None])[0]
        kept = tf.image.non_max_suppression(boxes, tf.gather(margins, cells), 1000, 0.4)
        margins = tf.gather(margins, tf.gather(cells, kept))
        return search.Matches(tf.gather(boxes, kept), margins, margins > 0, tf.constant(False))

    def pick(tiles: Any, pooled: Any) -> search.Matches:
        rows = range(len(tiles["pixels"]))
        each = [pick_in({name: own[row][None] for name, own in tiles.items()}, pooled) for row in rows]
        *columns, is_full = zip(*each, strict=True)
        stacked = (tf.RaggedTensor.from_row_lengths(tf.concat(own, 0), list(map(len, own))) for own in columns)
        padded = (own.to_tensor(padding) for own, padding in zip(stacked, (0.0, head.NO_REGION, False), strict=True))
        return search.Matches(*padded, tf.stack(is_full))

    return lambda takes_lesson: pick


def ask(counter: Any, image: Path, row: dict[str, Any], way: str, turn: int) -> Iterator[tuple[CountResult, int]]:
    if way == "wrong":
        others = [name for name in _WRONG_NAMES if name[:-1] not in row["question"]]
        yield from ((counter.count(image, others[(turn + 3 * at) % len(others)]), 0) for at in range(4))
    elif way == "name":
        yield counter.count(image, row["question"]), row["count"]
    else:
        yield counter.count(image, examples=row["examples"][: 1 if way == "example" else None]), row["count"]


def figures(outcomes: Sequence[tuple[CountResult, int, Any]]) -> str:
    counts, lows, highs, true = np.transpose([(own.count, own.low, own.high, true) for own, true, _ in outcomes])
    errors, widths = np.abs(counts - true) / np.maximum(true, 1), (highs - lows) / np.maximum(true, 1)
    f1 = [2 * hits(own.boxes, np.array(boxes)) / (own.count + true) for own, true, boxes in outcomes if true and boxes]
    cells = [f"{own:.1%}" for own in (errors.mean(), np.median(errors), np.mean(counts == true))]
    cells += [f"{np.mean([own.confidence for own, _, _ in outcomes]):.0%}", f"{np.mean(f1):.3f}" if f1 else ""]
    cells += [str(np.sum((counts == 0) & (true > 0))), f"{np.mean((lows <= true) & (true <= highs)):.0%}"]
    return " | ".join([str(len(true)), *cells, f"{np.median(widths):.0%}"])


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    for name, options in {"images": {}, "table": {}, "ways": {"nargs": "+"}, "--model": {"default": "counter"}}.items():
        parser.add_argument(name, **options)
    given = parser.parse_args()
    counter = tfcount.load(given.model, precision="float32")
    matcher, outcomes = counter.model.matcher, collections.defaultdict(lambda: collections.defaultdict(list))
    pickers = {way: with_threshold(matcher, float(way.partition(":")[2])) for way in given.ways if ":" in way}
    own_picker = matcher and matcher._picker
    for turn, row in enumerate(map(json.loads, Path(given.table).read_text().splitlines())):
        for way in given.ways:
            if matcher:
                matcher._picker = pickers.get(way, own_picker)
            for result, true in ask(counter, Path(given.images, row["image"]), row, way, turn):
                result.__dict__.pop("_image")
                for source in {"All", row.get("source", "All")}:
                    outcomes[way][source].append((result, true, row.get("true_boxes")))
    print("| Way | Source | Asked | Error | Median | Exact | Confidence | F1 | False zeros | In range | Its width |")
    for way, by_source in outcomes.items():
        for source in sorted(by_source):
            print(f"| {way} | {source} | {figures(by_source[source])} |")


if __name__ == "__main__":
    main()
