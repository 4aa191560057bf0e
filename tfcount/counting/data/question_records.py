"""A counting record: one image's patches or object proposals, and the questions about it."""

import collections
import dataclasses
import itertools
import json
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
import numpy as np
import tensorflow as tf

from tfcount.formats.examples import ImageRegions, Question, RegionCaption
from tfcount.formats.guides import Guides
from tfcount.records import record_folder
from tfcount.records.record_folder import RecordFolder
from tfcount.text.subject import head_nouns


@dataclasses.dataclass(frozen=True)
class QuestionRecord:
    image: str
    regions: ImageRegions
    questions: list[Question]
    captions: list[RegionCaption]


def serialize(regions: ImageRegions, questions: Sequence[Question], captions: Sequence[RegionCaption] = ()) -> bytes:
    example = tf.train.Example()
    fields = example.features.feature
    fields["image"].bytes_list.value.append(questions[0].image.encode())
    fields["features"].bytes_list.value.append(regions.features.astype("<f2").tobytes())
    fields["features_shape"].int64_list.value.extend(regions.features.shape)
    fields["size"].int64_list.value.extend(regions.size or ())
    if regions.boxes is not None:
        fields["region_boxes"].float_list.value.extend(regions.boxes.ravel())
    for question in questions:
        fields["questions"].bytes_list.value.append(question.text.encode())
        fields["question_ids"].bytes_list.value.append(json.dumps(question.question_id).encode())
        fields["counts"].int64_list.value.append(question.count)
        fields["answers"].bytes_list.value.append(json.dumps(question.answers).encode())
        fields["num_boxes"].int64_list.value.append(-1 if question.boxes is None else len(question.boxes))
        fields["boxes"].float_list.value.extend(value for box in question.boxes or () for value in box)
        if any(other.guides for other in questions):
            fields["guides"].bytes_list.value.append(msgspec.json.encode(question.guides))
        if any(other.points is not None for other in questions):
            fields["num_points"].int64_list.value.append(-1 if question.points is None else len(question.points))
            fields["points"].float_list.value.extend(value for point in question.points or () for value in point)
    for caption in captions:
        fields["captions"].bytes_list.value.append(caption.text.encode(errors="replace"))
        fields["caption_boxes"].float_list.value.extend(caption.box)
    return bytes(example.SerializeToString(deterministic=True))


def parse(serialized: bytes) -> QuestionRecord:
    fields = tf.train.Example.FromString(serialized).features.feature
    image, questions = fields["image"].bytes_list.value[0].decode(), []
    all_boxes, ids = _boxes(fields["boxes"]), map(json.loads, fields["question_ids"].bytes_list.value)
    texts, all_answers = (fields[name].bytes_list.value for name in ("questions", "answers"))
    counts, box_counts = (fields[name].int64_list.value for name in ("counts", "num_boxes"))
    all_points, point_counts = _boxes(fields["points"], 2), iter(fields["num_points"].int64_list.value)
    guides = (msgspec.json.decode(own, type=Guides) for own in fields["guides"].bytes_list.value)
    for text, count, answers, num_boxes in zip(texts, counts, all_answers, box_counts, strict=True):
        boxes, points = _next(all_boxes, num_boxes), _next(all_points, next(point_counts, -1))
        label = (count, tuple(json.loads(answers)), boxes, next(ids, None), points, None, next(guides, Guides()))
        questions.append(Question(image, text.decode(), *label))
    phrases = (text.decode() for text in fields["captions"].bytes_list.value)
    captions = list(map(RegionCaption, phrases, _boxes(fields["caption_boxes"])))
    return QuestionRecord(image, _regions(fields), questions, captions)


def parse_regions(serialized: bytes) -> ImageRegions:
    return _regions(tf.train.Example.FromString(serialized).features.feature)


def read(folder: RecordFolder) -> Iterator[QuestionRecord]:
    return (parse(serialized) for _, serialized in folder.records())


def read_all(folders: Sequence[RecordFolder], doing: str) -> Iterator[QuestionRecord]:
    return (parse(serialized) for _, serialized in record_folder.read_all(folders, doing))


def questions(folders: Sequence[RecordFolder]) -> list[Question]:
    return [question for folder in folders for record in read(folder) for question in record.questions]


def subjects(folders: Sequence[RecordFolder]) -> dict[str, int]:
    """Returns how many of the questions count each noun, commonest first."""
    texts = [question.text for question in questions(folders)]
    return dict(collections.Counter(filter(None, head_nouns(texts))).most_common())


def _regions(fields: Any) -> ImageRegions:
    features = np.frombuffer(fields["features"].bytes_list.value[0], "<f2")
    boxes = np.array(fields["region_boxes"].float_list.value, np.float32).reshape(-1, 4)
    size = tuple(fields["size"].int64_list.value) or None
    shape = fields["features_shape"].int64_list.value
    return ImageRegions(features.reshape(shape), boxes if len(boxes) else None, size)


def _boxes(field: Any, width: int = 4) -> Iterator[Any]:
    return map(tuple, np.reshape(field.float_list.value, (-1, width)).tolist())


def _next(places: Iterator[Any], number: int) -> tuple[Any, ...] | None:
    return None if number < 0 else tuple(itertools.islice(places, number))
