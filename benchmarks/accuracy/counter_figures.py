"""Measures what docs/results/counter.md reports beyond `tfcount evaluate`, through the public API.

    python -m benchmarks.accuracy.counter_figures INSTANCES.json IMAGE_DIR [MODEL] [PHOTOGRAPHS]

It uses the photographs of a COCO file that are over 400 pixels long, or only the first so many.
"""

import collections
import itertools
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

import tfcount
from tfcount.counting.data import box_questions
from tfcount.formats.examples import Question
from tfcount.formats.photographs import Photographs
from tfcount.images.decode import read_image
from tfcount.measures import box_matching

PHRASINGS = ("how many {}", "HOW MANY {} ARE IN THE PICTURE ?", "Count the {}", "number of {}", "{}")
# Training is told that no animal is blue, green, purple or pink, and that blanks hold no people or clouds. So others
# are asked.
ANIMALS, NEVER_ON_ANIMALS = ("sheep", "elephants", "bears", "zebras"), ("red", "yellow", "orange")
IN_BLANKS = ("boats", "stars", "cars", "birds", "coins", "pills")
REPEATS, REPEATED_PHOTOGRAPHS = ((1, 6), (3, 4)), 8
FULL_SIZE = 400


def plural_in(question: Question) -> str:
    return question.text.removeprefix("How many ").removesuffix(" are there?")


def photographs(instances: str, folder: str) -> Iterator[tuple[np.ndarray, list[Question]]]:
    by_image = collections.defaultdict(list)
    for question in box_questions.read_instances(Path(instances), 4, 0, None, Photographs(Path(folder)))[0]:
        by_image[question.image].append(question)
    for image, questions in by_image.items():
        if max((pixels := read_image(Path(folder, image))).shape) > FULL_SIZE:
            yield pixels, questions


def check_photograph(counter, pixels: np.ndarray, questions: Sequence[Question], passed: dict, totals: np.ndarray):
    results = dict(zip(questions, counter.count(pixels, [question.text for question in questions]), strict=True))
    present = [question for question in questions if question.count]
    passed["A likely class that is absent gives 0"] += [not results[q].count for q in questions if not q.count]
    for question in present:
        result, plural = results[question], plural_in(question)
        true_boxes = np.multiply(question.boxes, np.tile(pixels.shape[1::-1], 2))
        totals += (box_matching.matches(result.boxes, true_boxes), result.count, question.count)
        if plural in ANIMALS:
            coloured = counter.count(pixels, [f"{colour} {plural}" for colour in NEVER_ON_ANIMALS])
            passed["An animal in a colour that it is not gives 0"] += [not one.count for one in coloured]
    if present:
        others = counter.count(pixels, [phrasing.format(plural_in(present[0])) for phrasing in PHRASINGS])
        passed["Six phrasings give one count"].append(all(one.count == results[present[0]].count for one in others))
    if len(present) > 1:
        both = counter.count(pixels, " and ".join(map(plural_in, present[:2])))
        passed["A list's count is the sum of its kinds'"].append(
            both.count == sum(results[q].count for q in present[:2])
        )


def check_repeats(counter, pixels: np.ndarray, question: Question, passed: dict) -> None:
    own = counter.count(pixels, question.text).count
    for down, across in REPEATS if own else ():
        found, wanted = counter.count(np.tile(pixels, (down, across, 1)), question.text).count, own * down * across
        print(f"{question.image}, {across}x{down}: {found} {plural_in(question)} for {wanted}", flush=True)
        passed["A repeated photograph is within 20% of that many times its count"].append(
            abs(found / wanted - 1) <= 0.2
        )


def blanks() -> Iterator[np.ndarray]:
    yield from (np.full((480, 640, 3), shade, np.uint8) for shade in (255, 0, 128, (90, 150, 230), (40, 140, 50)))
    yield np.tile(np.linspace(0, 255, 640).astype(np.uint8)[:, None], (480, 1, 3))
    yield np.random.default_rng(0).integers(256, size=(480, 640, 3), dtype=np.uint8)


def main(instances: str, image_dir: str, model: str = "counter", most: str = "1000000") -> None:
    counter, passed, totals, repeated = tfcount.load(model), collections.defaultdict(list), np.zeros(3, int), 0
    for pixels, questions in tqdm(itertools.islice(photographs(instances, image_dir), int(most)), disable=None):
        check_photograph(counter, pixels, questions, passed, totals)
        passed["Photographs"].append(True)
        if repeated < REPEATED_PHOTOGRAPHS and (
            some := [question for question in questions if 2 <= question.count <= 6]
        ):
            check_repeats(counter, pixels, some[0], passed)
            repeated += 1
    passed["A blank gives 0"] = [not result.count for blank in blanks() for result in counter.count(blank, IN_BLANKS)]
    print("Box F1 {2:.3f}, precision {0:.3f}, recall {1:.3f}".format(*box_matching.precision_recall_f1(*totals)))
    for name, outcomes in passed.items():
        print(f"{name}: {sum(outcomes)} of {len(outcomes)}, {np.mean(outcomes):.1%}")


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if 3 <= len(sys.argv) <= 5 else __doc__)
