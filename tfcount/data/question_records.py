"""A counting record: one image's backbone features, and the questions about it."""

import dataclasses
import itertools
import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfcount.data.examples import Question
from tfcount.data.records import RecordFolder


@dataclasses.dataclass(frozen=True)
class QuestionRecord:
    """`features` is float16."""

    image: str
    features: np.ndarray
    questions: list[Question]


def features_of(config: Any) -> dict[str, Any]:
    """The config values that decide what the stored features are."""
    return {key: config[key] for key in ("backbone", "backbone_revision", "image_size")}


def serialize(features: np.ndarray, questions: Sequence[Question]) -> bytes:
    example = tf.train.Example()
    fields = example.features.feature
    fields["image"].bytes_list.value.append(questions[0].image.encode())
    fields["features"].bytes_list.value.append(features.astype("<f2").tobytes())
    fields["features_shape"].int64_list.value.extend(features.shape)
    for question in questions:
        fields["questions"].bytes_list.value.append(question.text.encode())
        fields["counts"].int64_list.value.append(question.count)
        fields["answers"].bytes_list.value.append(json.dumps(question.answers).encode())
        fields["num_boxes"].int64_list.value.append(-1 if question.boxes is None else len(question.boxes))
        fields["boxes"].float_list.value.extend(value for box in question.boxes or () for value in box)
    return bytes(example.SerializeToString(deterministic=True))


def parse(serialized: bytes) -> QuestionRecord:
    fields = tf.train.Example.FromString(serialized).features.feature
    image, questions = fields["image"].bytes_list.value[0].decode(), []
    all_boxes = map(tuple, np.reshape(fields["boxes"].float_list.value, (-1, 4)).tolist())
    texts, all_answers = (fields[name].bytes_list.value for name in ("questions", "answers"))
    counts, box_counts = (fields[name].int64_list.value for name in ("counts", "num_boxes"))
    for text, count, answers, num_boxes in zip(texts, counts, all_answers, box_counts, strict=True):
        boxes = None if num_boxes < 0 else tuple(itertools.islice(all_boxes, num_boxes))
        questions.append(Question(image, text.decode(), count, tuple(json.loads(answers)), boxes))
    features = np.frombuffer(fields["features"].bytes_list.value[0], "<f2")
    return QuestionRecord(image, features.reshape(fields["features_shape"].int64_list.value), questions)


def read(folder: RecordFolder) -> Iterator[QuestionRecord]:
    return (parse(serialized) for _, serialized in folder.records())
