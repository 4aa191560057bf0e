"""Measures what docs/results/counter.md reports beyond `tfcount evaluate`, through the public API.

    python -m benchmarks.accuracy.counter_figures INSTANCES.json IMAGE_DIR [MODEL]

Asks every image about every class, and about each class that is present in several phrasings.
"""

import collections
import sys
from pathlib import Path

import numpy as np
from tqdm import tqdm

import tfcount
from tfcount.counting import box_questions
from tfcount.images.decode import read_image
from tfcount.measures import box_matching

EVERY_CLASS = 10**6
PHRASINGS = ("how many {}", "HOW MANY {} ARE IN THE PICTURE ?", "Count the {}", "number of {}", "{}")


def main(instances: str, image_dir: str, model: str = "counter") -> None:
    counter, by_image = tfcount.load(model), collections.defaultdict(list)
    for question in box_questions.read_instances(Path(instances), EVERY_CLASS, seed=0)[0]:
        if Path(image_dir, question.image).exists():
            by_image[question.image].append(question)
    totals, says_zero, is_exact, is_consistent = np.zeros(3, int), [], [], []
    for image, questions in tqdm(by_image.items(), unit="image", disable=None):
        pixels = read_image(Path(image_dir, image))
        for question, result in zip(questions, counter.count(pixels, [q.text for q in questions]), strict=True):
            if not question.count:
                says_zero.append(result.count == 0)
                continue
            true_boxes = np.multiply(question.boxes, np.tile(pixels.shape[1::-1], 2))
            totals += (box_matching.matches(result.boxes, true_boxes), result.count, question.count)
            is_exact.append(result.count == question.count)
            plural = question.text.removeprefix("How many ").removesuffix(" are there?")
            others = counter.count(pixels, [result.subject, *(phrasing.format(plural) for phrasing in PHRASINGS)])
            is_consistent.append(all(other.count == result.count for other in others))
    precision, recall, f1 = box_matching.precision_recall_f1(*totals)
    print(f"{len(by_image)} images, {len(is_exact)} present and {len(says_zero)} absent (image, class) pairs")
    print(f"Present: box F1 {f1:.3f} (precision {precision:.3f}, recall {recall:.3f}), count {np.mean(is_exact):.1%}")
    print(f"Absent: says 0 for {np.mean(says_zero):.1%}")
    print(f"All {len(PHRASINGS) + 2} phrasings give one count for {np.mean(is_consistent):.1%}")


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) in (3, 4) else __doc__)
