"""Measures what 200 labelled photographs teach the shipped counter, and what it forgets.

    python -m benchmarks.accuracy.tutorial COCO_DIR WORK_DIR

COCO_DIR holds `images`, `instances_train.json`, `instances_dev.json` and `questions_dev.jsonl`, as in
docs/results/counter.md. Only the training split's photographs are trained on or choose a checkpoint. A second run
reuses WORK_DIR. The figures are in docs/results/fine-tuning.md.
"""

import collections
import os
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

import tfcount
from tfcount.counting import question_records
from tfcount.counting.evaluation import evaluator
from tfcount.measures import statistics
from tfcount.records.record_folder import RecordFolder
from tools import group_labels

GROUP, TRAINING_PHOTOGRAPHS, TEST_PHOTOGRAPHS = "accessory", "200", "132"
SHORT = {"max_steps": 300, "checkpoint_steps": 50, "learning_rate": 1e-3}
COUNTS, BOXES = "records/counts", "records/boxes"
RUNS = {
    "counts-default": ([COUNTS], {}),
    "counts-short": ([COUNTS], SHORT),
    "boxes-default": ([BOXES], {}),
    "boxes-short": ([BOXES], SHORT),
    "both-default": ([COUNTS, BOXES], {}),
}


def prepare_records(coco: Path) -> None:
    group_labels.main(str(coco / "instances_train.json"), GROUP, TRAINING_PHOTOGRAPHS, "mine")
    group_labels.main(str(coco / "instances_dev.json"), GROUP, TEST_PHOTOGRAPHS, "test")
    photographs, of_dev = {"images": coco / "images"}, {"features": "records/dev_photographs"}
    for name, source, inputs in [
        ("counts", "questions", {"questions": "mine.csv", **photographs}),
        ("boxes", "boxes", {"annotations": "mine.json", "features": COUNTS}),
        ("dev_photographs", "boxes", {"annotations": coco / "instances_dev.json", **photographs}),
        ("test", "boxes", {"annotations": "test.json", **of_dev}),
        ("ordinary", "questions", {"questions": coco / "questions_dev.jsonl", **of_dev}),
    ]:
        if not Path("records", name, "manifest.json").exists():
            tfcount.prepare(source, config="counter_v1", output=f"records/{name}", **inputs)


def fine_tune() -> dict[str, str]:
    for name, (records, overrides) in RUNS.items():
        tfcount.train("counter_v1", train=records, workdir=f"runs/{name}", init_from="counter_v1", overrides=overrides)
    return {name: f"runs/{name}/model" for name in RUNS}


def predictions(evaluation: evaluator.Evaluation) -> np.ndarray:
    """-1 for a question that names nothing to count."""
    return np.array([row.answer.count if row.answer else -1 for row in evaluation.answered])


def gain(is_right: np.ndarray, was_right: np.ndarray, images: Sequence[str]) -> str:
    """In points of accuracy, with its paired 95% interval."""
    differences = 100.0 * is_right - 100.0 * was_right
    return "{:+.1f} ({:+.1f} to {:+.1f})".format(differences.mean(), *statistics.interval(differences, images))


def report(models: dict[str, str], records: str, commonest: int | None = None) -> None:
    """The first model is the one that the others are compared with."""
    evaluations = evaluator.evaluate(list(models.values()), [RecordFolder.open(Path("records", records))] * len(models))
    print(f"\n{records}: accuracy, RMSE, accuracy where present and absent, box F1, gains on the first and a constant")
    first = None
    for name, evaluation in zip(models, evaluations, strict=True):
        true = np.array([row.question.count for row in evaluation.answered])
        images, is_right = [row.question.image for row in evaluation.answered], predictions(evaluation) == true
        if first is None:
            first = is_right
            if commonest is not None:
                rmse, present = np.sqrt(np.mean((true - commonest) ** 2)), np.mean(true[true > 0] == commonest)
                print(f"| always {commonest} | {np.mean(true == commonest):.1%} | {rmse:.2f} | {present:.0%} |")
        scores = evaluation.scores
        cells = [name, f"{is_right.mean():.1%}", f"{scores['rmse']:.2f}"]
        cells += [f"{is_right[rows].mean():.0%}" for rows in (true > 0, true == 0)]
        cells += ["-" if scores["box_f1"] is None else f"{scores['box_f1']:.2f}", gain(is_right, first, images)]
        cells += [] if commonest is None else [gain(is_right, true == commonest, images)]
        print(f"| {' | '.join(cells)} |", flush=True)


def main(coco_dir: str, work_dir: str) -> None:
    coco = Path(coco_dir).resolve()
    os.makedirs(work_dir, exist_ok=True)
    os.chdir(work_dir)
    prepare_records(coco)
    models = {"shipped": "counter_v1", **fine_tune()}
    trained_on = question_records.read(RecordFolder.open(Path("records/counts")))
    counts = collections.Counter(question.count for record in trained_on for question in record.questions)
    report(models, "test", commonest=counts.most_common(1)[0][0])
    report(models, "ordinary")


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) == 3 else __doc__)
