"""Keeps what a counter's frozen part gives for its training records on disk, and draws batches from that."""

import contextlib
import dataclasses
import functools
import hashlib
import json
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import filelock
import keras
import numpy as np
import tensorflow as tf

from tfcount.counting.data.question_records import QuestionRecord
from tfcount.formats.examples import Question
from tfcount.io import storage
from tfcount.records.mapped import Table
from tfcount.records.record_folder import RecordFolder
from tfcount.training import hold_out
from tfcount.training.batching import in_memory
from tfcount.types import Tensor

_DTYPES = "dtypes.json"


def tables(
    directory: Path,
    model: keras.Model,
    folders: Sequence[RecordFolder],
    settings: Any,
    rows: Iterable[tuple[str, Mapping[str, Any]]],
) -> dict[str, np.ndarray]:
    """Returns structured arrays by name, mapped from disk. Several runs may share a `directory`.

    `rows` yields a table's name and some rows for it, as columns. It is run only if no earlier run had the same
    records, `settings`, frozen weights and source code.
    """
    digest = hashlib.sha256(_source_digest())
    digest.update(json.dumps([settings, [folder.manifest["fingerprint"] for folder in folders]]).encode())
    for weight in model.non_trainable_weights:
        digest.update(weight.numpy().tobytes())
    path = directory / digest.hexdigest()[:32]
    with storage.writing(directory):
        directory.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(path.with_suffix(".lock")).acquire()
    with lock:
        if not path.exists():
            _write(path, rows)
    described = storage.read_json(path / _DTYPES)
    return {name: np.asarray(np.memmap(path / name, _dtype(own), "r")) for name, own in described.items()}


def _write(path: Path, rows: Iterable[tuple[str, Mapping[str, Any]]]) -> None:
    with storage.atomic_folder(path) as folder, contextlib.ExitStack() as stack:
        files, described = dict[str, Any](), dict[str, Any]()
        for name, given in rows:
            columns = {key: np.asarray(values) for key, values in given.items()}
            if name not in files:
                files[name] = stack.enter_context(open(folder / name, "wb"))
                described[name] = [(key, values.dtype.str, values.shape[1:]) for key, values in columns.items()]
            files[name].write(np.rec.fromarrays(list(columns.values()), _dtype(described[name])).tobytes())
        storage.write_json(folder / _DTYPES, described)


def _dtype(fields: Sequence[Sequence[Any]]) -> np.dtype:
    return np.dtype([(name, kind, tuple(shape)) for name, kind, shape in fields])


@functools.cache
def _source_digest() -> bytes:
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).digest()


@dataclasses.dataclass(frozen=True)
class Pool:
    """Some rows of a table, which has each example's `label` type and its image's `split_hash`."""

    table: np.ndarray
    indices: np.ndarray

    @classmethod
    def of(cls, table: np.ndarray) -> "Pool":
        return cls(table, np.arange(len(table)))

    def column(self, name: str) -> np.ndarray:
        return np.asarray(self.table[name][self.indices])

    def rows(self, indices: np.ndarray) -> dict[str, np.ndarray]:
        rows = self.table[indices]
        return {name: rows[name] for name in rows.dtype.names or ()}

    def sampler(self, shares: Sequence[float]) -> Callable[[Tensor], dict[str, Tensor]]:
        """Returns a function from uniform numbers to rows. Each type of label has its share, however many it has."""
        labels, table, indices = self.column("label"), Table(self.table), in_memory(self.indices)
        chances = np.array(shares)[labels] / np.bincount(labels)[labels]
        thresholds = in_memory(np.cumsum(chances)[:-1] / chances.sum())
        return lambda draws: table.read(tf.gather(indices, tf.searchsorted(thresholds, draws)))


def split(pools: Mapping[str, Pool], dev_share: float) -> tuple[dict[str, Pool], dict[str, Pool]]:
    """Returns the train and the dev pools. An image falls on the same side in each."""
    hashes = np.concatenate([pool.column("split_hash") for pool in pools.values()]).tolist()
    first_for_training = min(hold_out.split(hashes, hashes, dev_share)[0])
    train, dev = dict[str, Pool](), dict[str, Pool]()
    for name, pool in pools.items():
        is_dev = pool.column("split_hash") < first_for_training
        for side, indices in ((train, pool.indices[~is_dev]), (dev, pool.indices[is_dev])):
            side |= {name: Pool(pool.table, indices)} if len(indices) else {}
    return train, dev


def unlikely_questions(record: QuestionRecord, subjects: Sequence[str]) -> list[Question]:
    """Asks an annotated image about one more thing, which is taken to be absent.

    People ask about what is there. Without these, a head learns that only the annotated classes can be absent.
    """
    subject = subjects[zlib.crc32(record.image.encode(), 1) % len(subjects)] if subjects else ""
    is_labelled = any(subject in question.text for question in record.questions)
    return [] if is_labelled else [Question(record.image, subject, 0, boxes=())]
