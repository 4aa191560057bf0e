"""Record folders as `tf.data` datasets for Keras, read in the same way as `train` reads them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfcount.captioning import caption_batches
from tfcount.configuration.schema import CAPTIONING, COUNTING
from tfcount.counting.data import question_records
from tfcount.io import paths
from tfcount.records.mapped import Field, Shards
from tfcount.records.record_folder import Location, RecordFolder, read_all
from tfcount.text.vocabulary import END, Vocabulary
from tfcount.training.batching import in_memory, made_ahead
from tfcount.types import PathLike, Tensor


def question_dataset(
    records: PathLike | Sequence[PathLike], batch_size: int = 32, *, shuffle: bool = True, seed: int | None = None
) -> tf.data.Dataset:
    """Gives one epoch of `((regions, questions), labels)`, which a counter's `fit` and `evaluate` take.

    `regions` has `features`, and for object proposals also `boxes` and `region_mask`. `labels` has `count`, and
    `boxes` in 0-1, padded with 0.

    Args:
        records: One or more record folders, prepared with the config of the model that is to take them.
        batch_size: The questions in a batch. The last may have fewer.
        shuffle: Whether each epoch has a new order. Otherwise it is that of the records.
        seed: Makes those orders the same in each run.

    Raises:
        TfcountError: A folder cannot be used.
    """
    features, boxes, shapes, questions, images = list[Location](), [], [], [], list[int]()
    for location, serialized in read_all(_folders(records, COUNTING), "Reading questions"):
        regions = (record := question_records.parse(serialized)).regions
        images += [len(features)] * len(record.questions)
        questions += record.questions
        features.append(location.of(regions.features, serialized))
        boxes += [] if regions.boxes is None else [location.of(regions.boxes, serialized)]
        shapes.append(regions.features.shape)
    shards, shape = Shards(features), max(shapes)
    fields = {"features": Field(shards, features, "<f2", shape)}
    fields |= {"boxes": Field(shards, boxes, "<f4", (shape[0], 4))} if boxes else {}
    texts, counts = (
        in_memory([q.text.encode() for q in questions], object),
        in_memory([q.count for q in questions], "i"),
    )
    true_boxes = np.array([box for own in questions for box in own.boxes or ()], np.float32).reshape(-1, 4)
    of_questions = tf.RaggedTensor.from_row_lengths(in_memory(true_boxes), [len(q.boxes or ()) for q in questions])
    image_of = in_memory(images)

    def batch(rows: Tensor) -> Any:
        regions = {name: tf.cast(own.read(tf.gather(image_of, rows)), tf.float32) for name, own in fields.items()}
        regions |= {"region_mask": fields["boxes"].mask(tf.gather(image_of, rows))} if boxes else {}
        padded = tf.pad(tf.gather(of_questions, rows).to_tensor(), [(0, 0), (0, 1), (0, 0)])  # So that M is never 0
        return (regions, tf.gather(texts, rows)), {"count": tf.gather(counts, rows), "boxes": padded}

    return _epoch(len(questions), batch, batch_size, shuffle, seed)


def caption_dataset(
    records: PathLike | Sequence[PathLike],
    vocabulary: Sequence[str],
    batch_size: int = 32,
    *,
    max_words: int = 16,
    shuffle: bool = True,
    seed: int | None = None,
) -> tf.data.Dataset:
    """Gives one epoch of `(inputs, token_ids, sample_weight)`, a row for each caption, for a model of `tfcount.layers`.

    `inputs` has `feature_map (B, H, W, C)`, `image_code (B, K)` and `token_ids (B, max_words + 1)`. Padding weighs 0.

    Args:
        records: One or more record folders, prepared with one config.
        vocabulary: The word of each id, such as a captioner's `model.vocabulary.words`. Id 0 ends a caption, and 1
            stands for any word that is not listed.
        batch_size: The captions in a batch. The last may have fewer.
        max_words: Longer captions are cut.
        shuffle: Whether each epoch has a new order. Otherwise it is that of the records.
        seed: Makes those orders the same in each run.

    Raises:
        TfcountError: A folder cannot be used.
    """
    examples, known = (
        caption_batches.in_groups(caption_batches.index(_folders(records, CAPTIONING)), 1),
        Vocabulary(vocabulary),
    )
    fields = caption_batches.feature_fields(examples, Shards(own.location for own in examples))
    encoded = [[*known.encode(own.captions[0]), END] for own in examples]
    table = in_memory(caption_batches.padded(encoded, (len(examples), max_words + 1)))

    def batch(rows: Tensor) -> Any:
        inputs, padded = (
            {name: tf.cast(own.read(rows), tf.float32) for name, own in fields.items()},
            tf.gather(table, rows),
        )
        token_ids = tf.maximum(padded, END)
        return inputs | {"token_ids": token_ids}, token_ids, tf.cast(padded >= 0, tf.float32)

    return _epoch(len(examples), batch, batch_size, shuffle, seed)


def _folders(records: PathLike | Sequence[PathLike], task: str) -> list[RecordFolder]:
    if not (folders := [RecordFolder.open(own, task) for own in paths.one_or_more(records)]):
        raise ValueError("records must name a record folder.")
    for folder in folders:
        folder.check_trainable()
        folder.check_features(folders[0].features)
    return folders


def _epoch(total: int, batch: Callable[[Tensor], Any], size: int, shuffle: bool, seed: int | None) -> tf.data.Dataset:
    """Only the rows' numbers are shuffled, so the buffer holds them all."""
    if size < 1:
        raise ValueError(f"batch_size must be at least 1, not {size}.")
    rows = tf.data.Dataset.range(total)
    return made_ahead((rows.shuffle(total, seed) if shuffle else rows).batch(size), batch)
