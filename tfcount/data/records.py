"""The record folder: TFRecord shards with one `tf.train.Example` per image, and a manifest. See docs/formats.md."""

import dataclasses
import itertools
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tfcount import storage
from tfcount._types import PathLike, Tensor
from tfcount.data.examples import Question
from tfcount.errors import TfcountError

FORMAT_VERSION = 1
MANIFEST = "manifest.json"

_SCHEMA = {
    "image": tf.io.FixedLenFeature((), tf.string),
    "features": tf.io.FixedLenFeature((), tf.string),
    "features_shape": tf.io.FixedLenFeature((2,), tf.int64),
    "questions": tf.io.RaggedFeature(tf.string),
    "counts": tf.io.RaggedFeature(tf.int64),
    "answers": tf.io.RaggedFeature(tf.string),
    "num_boxes": tf.io.RaggedFeature(tf.int64),
    "boxes": tf.io.RaggedFeature(tf.float32),
}


def serialize(features: np.ndarray, questions: Sequence[Question]) -> bytes:
    """One image's record: its backbone features, and all the questions about it."""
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


@dataclasses.dataclass(frozen=True)
class Record:
    """One image: its name, its float16 backbone features, and the questions about it."""

    image: str
    features: np.ndarray
    questions: list[Question]


def _parse(serialized: Tensor) -> dict[str, Tensor]:
    fields = dict(tf.io.parse_single_example(serialized, _SCHEMA))
    fields["features"] = tf.reshape(tf.io.decode_raw(fields["features"], tf.float16), fields["features_shape"])
    fields["boxes"] = tf.reshape(fields["boxes"], (-1, 4))
    return fields


def _to_record(fields: dict[str, Any]) -> Record:
    image, all_boxes, questions = fields["image"].decode(), map(tuple, fields["boxes"].tolist()), []
    columns = (fields[name] for name in ("questions", "counts", "answers", "num_boxes"))
    for text, count, answers, num_boxes in zip(*columns, strict=True):
        boxes = None if num_boxes < 0 else tuple(itertools.islice(all_boxes, num_boxes))
        questions.append(Question(image, text.decode(), int(count), tuple(json.loads(answers)), boxes))
    return Record(image, fields["features"], questions)


def backbone_of(config: Any) -> dict[str, Any]:
    """The config values that decide what the stored features are."""
    return {key: config[key] for key in ("backbone", "backbone_revision", "image_size")}


@dataclasses.dataclass(frozen=True)
class RecordFolder:
    """A whole record folder, opened for reading."""

    path: Path
    manifest: dict[str, Any]

    @classmethod
    def open(cls, path: PathLike) -> "RecordFolder":
        path = Path(path)
        if not path.exists() and partial_path(path).exists():
            raise TfcountError(f"{path}: `tfcount prepare` has not finished it. Run the same command again.")
        keys = ("features", "shards", "fingerprint", "num_images", "num_questions")
        manifest = storage.read_description(path / MANIFEST, "record folder", FORMAT_VERSION, keys)
        for shard in manifest["shards"]:
            file = path / shard["file"]
            if not file.is_file() or file.stat().st_size != shard["bytes"]:
                raise TfcountError(f"{file}: this shard is missing or truncated. Prepare the folder again.")
        return cls(path, manifest)

    def check_backbone(self, config: Any) -> None:
        """Refuses features that a model with this config could not use."""
        for key, wanted in backbone_of(config).items():
            if (stored := self.manifest["features"].get(key)) != wanted:
                raise TfcountError(
                    f"{self.path}: its features were made with {key}={stored!r}, but {key}={wanted!r} is needed. "
                    "Prepare it again with this config."
                )

    def shard_records(self, shard: dict[str, Any]) -> Iterator[Record]:
        """The records of one of the manifest's shards, in order."""
        file = self.path / shard["file"]
        try:
            yield from map(_to_record, tf.data.TFRecordDataset(str(file)).map(_parse).prefetch(2).as_numpy_iterator())
        except tf.errors.DataLossError as error:
            raise TfcountError(f"{file}: this shard is damaged. Prepare the folder again.") from error

    def __iter__(self) -> Iterator[Record]:
        for shard in self.manifest["shards"]:
            yield from self.shard_records(shard)


def partial_path(path: Path) -> Path:
    """Where a record folder is built."""
    path = path.resolve()
    return path.with_name(f"{path.name}.partial")
