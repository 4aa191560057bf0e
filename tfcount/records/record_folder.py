"""The record folder: TFRecord shards with one example per image, and a manifest. See docs/reference/formats.md."""

import atexit
import contextlib
import dataclasses
import functools
import hashlib
import logging
import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NotRequired, TypedDict

import numpy as np
import tensorflow as tf
from tqdm import tqdm

from tfcount import progress
from tfcount.configuration.schema import CAPTIONING, COUNTING
from tfcount.errors import TfcountError
from tfcount.formats.guides import NOT_FOR_TRAINING
from tfcount.io import paths, storage
from tfcount.types import PathLike

FORMAT_VERSION = 2  # Only object proposals need it. Other records are written as 1, which every release reads.
MANIFEST = "manifest.json"
JOB = "job.json"  # Only in an unfinished folder
LABELS = {COUNTING: "questions", CAPTIONING: "captions"}
_PRECISION_KEYS = ("int8", "precision")

# Around each record, a TFRecord file has its length and two checksums.
HEADER_BYTES, _FOOTER_BYTES = 12, 4

_copying = threading.Lock()
_log = logging.getLogger(__name__)


class ShardEntry(TypedDict):
    file: str
    bytes: int
    images: list[str]


class Manifest(TypedDict):
    task: str
    features: dict[str, Any]
    fingerprint: str
    num_images: int
    num_questions: NotRequired[int]
    num_captions: NotRequired[int]
    skipped: NotRequired[list[dict[str, Any]]]
    photographs: NotRequired[str]
    source: NotRequired[str]
    guided: NotRequired[str]
    shards: list[ShardEntry]


@dataclasses.dataclass(frozen=True, slots=True)
class Location:
    """Where one record is, or one array within it."""

    file: Path
    offset: int
    size: int
    version: str = ""  # Tells the shard from an earlier one of that name

    def read(self) -> bytes:
        with self.local_file().open("rb") as file:
            file.seek(self.offset)
            return file.read(self.size)

    def of(self, array: np.ndarray, record: bytes) -> "Location":
        """Finds one of this record's arrays. Protocol buffers store raw bytes and lists of floats as they are."""
        return dataclasses.replace(self, offset=self.offset + record.index(array.tobytes()), size=array.nbytes)

    def local_file(self) -> Path:
        """Copies a shard at a URL to this machine, once. A bucket would send up to 64 MiB for each single record."""
        if not paths.is_url(self.file):
            return self.file
        with _copying:
            return _copied(self.file, self.version)


@dataclasses.dataclass(frozen=True)
class RecordFolder:
    """A whole record folder, opened for reading."""

    path: Path
    manifest: Manifest
    left_out: frozenset[str] = frozenset()

    @classmethod
    def open(cls, path: PathLike, task: str | None = None) -> "RecordFolder":
        if is_unfinished(path := paths.parse(path)):
            raise TfcountError(f"{path}: `tfcount prepare` has not finished it. Run the same command again.")
        manifest = storage.read_description(path / MANIFEST, "record folder", FORMAT_VERSION, Manifest)
        if manifest["task"] not in LABELS:
            raise TfcountError(f"{path}: this tfcount does not know the task {manifest['task']!r}. Upgrade tfcount.")
        if task not in (None, manifest["task"]):
            raise TfcountError(f"{path}: these records are for {manifest['task']}, and records for {task} are needed.")
        for shard in manifest["shards"]:
            file = path / shard["file"]
            if not file.is_file() or file.stat().st_size != shard["bytes"]:
                raise TfcountError(f"{file}: this shard is missing or truncated. Prepare the folder again.")
        return cls(path, manifest)

    @property
    def features(self) -> dict[str, Any]:
        return self.manifest["features"]

    @property
    def photographs(self) -> str:
        """The folder that the records were made from, or "" if they do not say."""
        return self.manifest.get("photographs", "")

    def images(self) -> list[str]:
        return [image for shard in self.manifest["shards"] for image in shard["images"] if image not in self.left_out]

    def without(self, images: Sequence[str]) -> "RecordFolder":
        """Returns a view whose `records` lack these. It has a fingerprint of its own."""
        if not images:
            return self
        fingerprint = hashlib.sha256(repr((self.manifest["fingerprint"], images)).encode()).hexdigest()
        manifest = self.manifest | {"fingerprint": fingerprint, "num_images": len(self.images()) - len(images)}
        return RecordFolder(self.path, manifest, self.left_out | set(images))

    def mismatch(self, features: Mapping[str, Any]) -> str:
        """Says how the stored features differ from those described, or is "" if they do not. Any precision will do."""
        for key, wanted in features.items():
            if key in _PRECISION_KEYS:
                continue
            unsaid = False if isinstance(wanted, bool) else None
            if (stored := self.features.get(key, unsaid)) != wanted:
                return f"its features were made with {key}={stored!r}, but {key}={wanted!r} is needed"
        return ""

    def check_features(self, features: Mapping[str, Any]) -> None:
        if mismatch := self.mismatch(features):
            raise TfcountError(f"{self.path}: {mismatch}. Prepare it again with this config.")

    def check_trainable(self) -> None:
        if "guided" in self.manifest:
            raise TfcountError(f"{self.path}: {NOT_FOR_TRAINING}")

    def mention_precision(self, wanted: str | None) -> None:
        """Warns if a certain precision is wanted, and the features have another."""
        if wanted not in (None, "auto", stored := precision_of(self.features)):
            _log.warning(
                "%s holds features in %s. For %s throughout, prepare it from the photographs with that --precision.",
                *(self.path, stored, wanted),
            )

    def shard_records(self, shard: ShardEntry) -> Iterator[tuple[Location, bytes]]:
        """The records of one of the manifest's shards, in order, with their checksums verified."""
        file, offset = self.path / shard["file"], HEADER_BYTES
        with paths.os_errors(file):
            try:
                for serialized in tf.data.TFRecordDataset(str(file)).prefetch(2).as_numpy_iterator():
                    yield Location(file, offset, len(serialized), self.manifest["fingerprint"]), serialized
                    offset += len(serialized) + _FOOTER_BYTES + HEADER_BYTES
            except tf.errors.DataLossError as error:
                raise TfcountError(f"{file}: this shard is damaged. Prepare the folder again.") from error

    def records(self) -> Iterator[tuple[Location, bytes]]:
        for shard in self.manifest["shards"]:
            named = zip(shard["images"], self.shard_records(shard), strict=True)
            yield from (record for image, record in named if image not in self.left_out)


def read_all(folders: Sequence[RecordFolder], doing: str) -> Iterator[tuple[Location, bytes]]:
    """Yields every record, under a progress bar."""
    records = (record for folder in folders for record in folder.records())
    total = sum(folder.manifest["num_images"] for folder in folders)
    return progress.reported(tqdm(records, doing, total, leave=False, unit="image", disable=None), doing, total)


def noting(precision: str) -> dict[str, Any]:
    """Returns what a manifest's `features` say of the precision that they were computed in."""
    return {"float32": {}, "int8": {"int8": True}}.get(precision, {"precision": precision})


def precision_of(features: Mapping[str, Any]) -> str:
    return "int8" if features.get("int8") else features.get("precision", "float32")


def precision_begun(path: Path) -> str | None:
    """Returns the precision of the records that are at `path`, whole or in part."""
    if (path / MANIFEST).is_file():
        return precision_of(RecordFolder.open(path).features)
    job = partial_path(path) / JOB
    return storage.read_json(job, dict).get("precision", "float32") if job.is_file() else None


@functools.cache
def _copied(file: Path, version: str) -> Path:
    copies = contextlib.ExitStack()
    atexit.register(copies.close)
    return copies.enter_context(paths.local_copy(file))


def partial_path(path: Path) -> Path:
    """Where a record folder is built. That is in place if no folder can be renamed to it."""
    path = path.resolve()
    return path if paths.is_url(path) or os.path.ismount(path) else path.with_name(f"{path.name}.partial")


def is_unfinished(path: Path) -> bool:
    return not (path / MANIFEST).exists() and (partial_path(path) / JOB).exists()
