"""Measures what `learn` makes of 10, 30 and 200 photographs of one class, with boxes and with counts alone.

    python -m benchmarks.accuracy.learning IMAGES TRAIN.json DEV.json CLASS WORK_DIR [PHOTOGRAPHS...]

The two files are COCO instances. A second run reuses WORK_DIR. The figures are in docs/results/learning.md.
"""

import collections
import json
import random
import sys
import time
from pathlib import Path

import numpy as np

import tfcount
from tfcount.counting.evaluation import evaluator
from tfcount.formats.boxes.box_classes import question_about
from tfcount.measures import count_errors
from tfcount.records.record_folder import RecordFolder


def write_labels(source: str, name: str, number: int | None, stem: Path) -> list[int]:
    """Writes one class of some photographs, as boxes in STEM.json and as counts in STEM.jsonl. Returns the counts."""
    content = json.loads(Path(source).read_text("utf-8"))
    images = random.Random(1).sample(content["images"], len(content["images"]))[:number]
    (category,) = [category for category in content["categories"] if category["name"] == name]
    ids = {image["id"] for image in images}
    boxes = [box for box in content["annotations"] if box["category_id"] == category["id"] and box["image_id"] in ids]
    counts = collections.Counter(box["image_id"] for box in boxes)
    rows = [{"image": one["file_name"], "question": question_about(name), "count": counts[one["id"]]} for one in images]
    stem.with_suffix(".json").write_text(json.dumps({"images": images, "annotations": boxes, "categories": [category]}))
    stem.with_suffix(".jsonl").write_text("\n".join(map(json.dumps, rows)))
    return [row["count"] for row in rows]


def cells(counted: list[int], true: list[int]) -> str:
    return f"{count_errors.relative_error(counted, true):.1f}% | {count_errors.absolute_error(counted, true):.2f}"


def measure(model: str | Path, records: Path) -> str:
    (evaluation,) = evaluator.evaluate([str(model)], [RecordFolder.open(records)])
    answers, true = zip(*((row.answer, row.question.count) for row in evaluation.answered), strict=True)
    held = np.mean([one.low <= n <= one.high for one, n in zip(answers, true, strict=True)])
    return f"{cells([answer.count for answer in answers], true)} | {evaluation.scores['box_f1']:.2f} | {held:.0%}"


def main(images: str, train: str, dev: str, name: str, work_dir: str, *numbers: str) -> None:
    (work := Path(work_dir)).mkdir(parents=True, exist_ok=True)
    true = write_labels(dev, name, None, work / "dev")
    records = tfcount.prepare(
        "boxes", annotations=work / "dev.json", images=images, config="counter", output=work / "dev"
    ).path
    print("| Model | Relative error | Absolute error | Box F1 | In range | `learn` said | Seconds |")
    print("|---|---|---|---|---|---|---|")
    print(f"| `counter` | {measure('counter', records)} | | |", flush=True)
    for number in map(int, numbers or (10, 30, 200)):
        guess = round(np.median(write_labels(train, name, number, work / f"train{number}")))
        print(f"| Always {guess}, the median of {number} | {cells([guess] * len(true), true)} | | | | |")
        for kind, flag, suffix in (("boxes", "annotations", "json"), ("counts", "questions", "jsonl")):
            model, note = work / f"{kind}{number}", work / f"{kind}{number}.txt"
            if not note.exists():
                start = time.monotonic()
                done = tfcount.learn(images=images, output=model, **{flag: work / f"train{number}.{suffix}"})
                said = f"{done.subjects[0].after['relative_error']:.1f}%" if done.subjects[0].is_kept else "no better"
                note.write_text(f"{said} | {time.monotonic() - start:.0f}")
            print(f"| {number} with {kind} | {measure(model, records)} | {note.read_text()} |", flush=True)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 5 else __doc__)
