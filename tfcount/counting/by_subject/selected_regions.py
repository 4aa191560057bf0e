"""Runs the frozen part of a counter over the records once, and keeps the regions that it selects."""

import collections
import enum
import hashlib
import json
import logging
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tqdm import tqdm

import tfcount
from tfcount.counting import question_records
from tfcount.counting.by_subject.example_cache import ExampleCache
from tfcount.counting.by_subject.model import SubjectRegionCounter
from tfcount.counting.stages import Stages
from tfcount.counting.top_regions import SubjectRegions
from tfcount.errors import QuestionError
from tfcount.formats.examples import Question
from tfcount.records.record_folder import RecordFolder
from tfcount.text.subject import understand
from tfcount.training import hold_out
from tfcount.types import Tensor
from tfcount.wording import quantity

_log = logging.getLogger(__name__)


class Label(enum.IntEnum):
    """What a question's label holds."""

    COUNTS = 0  # A count alone
    BOXES = 1  # A box for each object
    ABSENT = 2  # Boxes were drawn in this image, and none for this subject.


class SubjectBatch(SubjectRegions):
    count: Tensor  # (B,)
    true_boxes: Tensor  # (B, max_count, 4), padded with boxes that have no area
    label: Tensor  # (B,), a `Label`
    draw: Tensor  # (B,), the image's lot in 0-1


def cache_regions(model: SubjectRegionCounter[Any], folders: Sequence[RecordFolder], directory: Path) -> ExampleCache:
    """Returns one row of a `SubjectBatch` for each question."""
    stages, config = Stages(model), model.config
    select = tf.function(model.select_regions, autograph=False)
    regions = select(stages.describe(model.blank_features()), stages.subject_queries("object"))
    dtype = np.dtype(
        [
            *(
                (name, "f2" if name == "features" else v.numpy().dtype, tuple(v.shape[1:]))
                for name, v in regions.items()
            ),
            *(("count", "i4"), ("true_boxes", "f4", (config.max_count, 4)), ("label", "i4"), ("draw", "f4")),
        ]
    )
    inputs = [
        tfcount.__version__,
        [config.patch_features(), config.prompts, config.rival_classes, config.unlikely_subjects],
        [f.manifest["fingerprint"] for f in folders],
    ]
    key = hashlib.sha256(json.dumps([*inputs, str(dtype)]).encode()).hexdigest()[:16]
    return ExampleCache(directory / f"regions-{key}", dtype, _examples(stages, select, folders))


def _examples(stages: Stages, select: Callable[..., Any], folders: Sequence[RecordFolder]) -> Iterator[dict[str, Any]]:
    config = stages.model.config
    left_out, too_high = collections.Counter[str](), 0
    records = (record for folder in folders for record in question_records.read(folder))
    total = sum(folder.manifest["num_images"] for folder in folders)
    for record in tqdm(records, "Selecting regions", total, unit="image", disable=None):
        patches = stages.describe(record.regions.features)
        for question in (*record.questions, *_unlikely_questions(record, config.unlikely_subjects)):
            try:
                subject, _ = understand(question.text)
            except QuestionError:
                left_out[question.text] += 1
                continue
            too_high += question.count > config.max_count
            regions = select(patches, stages.subject_queries(subject))
            yield {name: values.numpy()[0] for name, values in regions.items()} | _labels(question, config.max_count)
    if too_high:
        _log.warning("%d counts are above --config.max_count, and train as %d.", too_high, config.max_count)
    if left_out:
        questions = quantity(left_out.total(), "question")
        _log.warning('Left out %s with nothing to count, such as "%s".', questions, min(left_out))


def _unlikely_questions(record: question_records.QuestionRecord, subjects: Sequence[str]) -> list[Question]:
    """Asks an image that has box labels about one more thing, which is taken to be absent.

    People ask about what is there. Without these, the head learns that only the labelled classes can be absent.
    """
    if not subjects or record.questions[0].boxes is None:
        return []
    subject = subjects[zlib.crc32(record.image.encode(), 1) % len(subjects)]
    is_labelled = any(subject in question.text for question in record.questions)
    return [] if is_labelled else [Question(record.image, subject, 0, boxes=())]


def _labels(question: Question, max_count: int) -> dict[str, Any]:
    true_boxes, label = np.zeros((max_count, 4), np.float32), Label.COUNTS
    if question.boxes is not None and question.count <= max_count:
        true_boxes[: question.count] = np.reshape(question.boxes, (-1, 4))
        label = Label.BOXES if question.count else Label.ABSENT
    return {"count": question.count, "true_boxes": true_boxes, "label": label, "draw": hold_out.lot(question.image)}
