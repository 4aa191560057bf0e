"""A floor for counting many objects: OWL-ViT's small boxes whose logits are near the best, after NMS.

    python -m benchmarks.accuracy.threshold_rule QUESTIONS.jsonl IMAGE_DIR [IMAGE_SIZE]

It prints the mean relative error for each margin, so the rule can be given its best one. It can never say 0.
"""

import sys
from pathlib import Path

import numpy as np
import tensorflow as tf
from tqdm import tqdm

from tfcount import configuration
from tfcount.backbones import owlvit
from tfcount.counting.paper.model import PaperCounter
from tfcount.counting.stages import Stages
from tfcount.formats.questions import read_questions
from tfcount.images.photograph import Photograph
from tfcount.layers import geometry
from tfcount.measures import count_errors

MARGINS, LARGEST_AREA, NMS_IOU = (1.0, 1.5, 2.0, 2.5), 0.1, 0.3


def main(table: str, image_dir: str, image_size: str = "768") -> None:
    config = configuration.load("counter_heads", {"image_size": image_size, "backbone_precision": "float32"})
    stages, questions, counts = Stages(PaperCounter(config)), read_questions(Path(table)), []
    for question in tqdm(questions, disable=None):
        patches = stages.describe(stages.features(Photograph.read(Path(image_dir, question.image))))
        logits = owlvit.class_logits(patches, stages.subject_queries(stages.understand(question.text)["reading"]))
        is_small = geometry.areas(patches["boxes"][0]) <= LARGEST_AREA
        boxes, logits = patches["boxes"][0][is_small], logits[0, :, 0][is_small]
        best = np.sort(logits)[-3:].mean()
        counts.append([len(tf.image.non_max_suppression(boxes, logits, 10**4, NMS_IOU, best - m)) for m in MARGINS])
    for margin, own in zip(MARGINS, zip(*counts, strict=True), strict=True):
        print(f"Margin {margin}: {count_errors.relative_error(own, [question.count for question in questions]):.1f}%")


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) in (3, 4) else __doc__)
