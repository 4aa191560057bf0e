"""Measures `--max_count` on mosaics whose totals are known, for docs/results/counter.md.

    python -m benchmarks.accuracy.mosaics INSTANCES.json IMAGE_DIR [MODEL]

A mosaic is a square of photographs that each have 2 to 5 boxes of one class. It is counted whole, and in parts: each of
its photographs alone, added up. The example photograph of 18 coins is tiled too.
"""

import collections
import dataclasses
import functools
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

import tfcount
from tfcount.counting import box_questions
from tfcount.formats.examples import Question
from tfcount.images.decode import read_image
from tfcount.measures import box_matching

CLASSES = ("person", "car", "chair")
SIDES, MOSAICS_PER_CLASS, PHOTOGRAPHS_PER_CLASS = (2, 3, 4, 5), 8, 40
TILE, MAX_COUNT = 256, 100
COINS, COINS_PER_TILE = Path(__file__).parents[2] / "examples/coins.jpg", 18
COIN_GRIDS = ((1, 1), (2, 1), (3, 1), (2, 2), (3, 2), (3, 3))


@dataclasses.dataclass(frozen=True)
class Outcome:
    true: int
    whole: int
    matched: int
    in_parts: int
    capped: bool


def mosaic(tiles: Sequence[Question], side: int, image_dir: Path) -> tuple[np.ndarray, np.ndarray]:
    """The pixels, and the true boxes in them."""
    sheet, true_boxes = Image.new("RGB", (side * TILE, side * TILE)), []
    for (row, column), tile in zip(np.ndindex(side, side), tiles, strict=True):
        photograph = Image.fromarray(read_image(image_dir / tile.image)).resize((TILE, TILE))
        sheet.paste(photograph, (column * TILE, row * TILE))
        true_boxes.extend((np.array(tile.boxes) + (column, row) * 2) * TILE)
    return np.asarray(sheet), np.array(true_boxes)


def count_mosaics(counter, questions: Sequence[Question], image_dir: Path) -> dict[int, list[Outcome]]:
    alone = functools.cache(lambda tile: counter.count(image_dir / tile.image, tile.text).count)
    random, outcomes = np.random.default_rng(0), collections.defaultdict(list)
    for text in map(box_questions.question_about, CLASSES):
        pool = [q for q in questions if q.text == text and 2 <= q.count <= 5][:PHOTOGRAPHS_PER_CLASS]
        if not pool:
            sys.exit(f'No photograph has 2 to 5 boxes for "{text}"')
        print(f"{text} {len(pool)} photographs", flush=True)
        for side in SIDES:
            for _ in range(MOSAICS_PER_CLASS):
                # A photograph comes twice only once the pool is used up.
                tiles = [pool[index] for index in np.resize(random.permutation(len(pool)), side**2)]
                pixels, true_boxes = mosaic(tiles, side, image_dir)
                result = counter.count(pixels, text, max_count=MAX_COUNT)
                matched, in_parts = box_matching.matches(result.boxes, true_boxes), sum(map(alone, tiles))
                outcomes[side].append(Outcome(len(true_boxes), result.count, matched, in_parts, result.capped))
    return outcomes


def describe(side: int, outcomes: Sequence[Outcome]) -> str:
    true, whole, matched, in_parts, capped = np.array([dataclasses.astuple(outcome) for outcome in outcomes]).T
    precision, recall, _ = box_matching.precision_recall_f1(matched.sum(), whole.sum(), true.sum())
    errors = [f"{found.mean():.1f} | {np.mean(abs(found - true) / true):.0%}" for found in (whole, in_parts)]
    return (
        f"| {side}x{side} | {true.mean():.1f} ({true.min()}-{true.max()}) | {errors[0]} "
        f"| {precision:.2f}, {recall:.2f} | {errors[1]} | {capped.sum()} of {len(outcomes)} |"
    )


def main(instances: str, image_dir: str, model: str = "counter") -> None:
    counter = tfcount.load(model)
    questions, _ = box_questions.read_instances(Path(instances), absent_per_image=0, seed=0)
    outcomes = count_mosaics(counter, questions, Path(image_dir))
    print("| Mosaic | True total | Counted whole | Error | Box precision, recall | In parts | Error | Capped |")
    for side in SIDES:
        print(describe(side, outcomes[side]))
    print("| Coins, rows x columns | True total | Counted |")
    for rows, columns in COIN_GRIDS:
        total = rows * columns * COINS_PER_TILE
        result = counter.count(np.tile(read_image(COINS), (rows, columns, 1)), "coins", max_count=2 * MAX_COUNT)
        print(f"| {rows}x{columns} | {total} | {'at least ' * result.capped}{result.count} |")


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) in (3, 4) else __doc__)
