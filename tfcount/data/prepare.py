"""Writes a record folder, shard by shard, and goes on from the last whole shard after an interruption."""

import dataclasses
import hashlib
import json
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

import tensorflow as tf
from tqdm import tqdm

from tfcount import storage
from tfcount.data import records
from tfcount.data.examples import Skipped
from tfcount.data.sources import Source
from tfcount.errors import ImageError, TfcountError

IMAGES_PER_SHARD = 64
_JOB = "job.json"
_LOCK = ".lock"

_log = logging.getLogger(__name__)


class Job(Protocol):
    """What to write.

    Attributes:
        features: What the manifest says of the stored features.
        notes: Further entries for the manifest.
        num_labels: The images, each with its number of questions or captions.
    """

    task: str
    features: dict[str, Any]
    notes: dict[str, str]
    num_labels: dict[str, int]

    @property
    def source(self) -> Source[Any]: ...

    def inputs(self, image: str) -> list[Any]:
        """JSON values for all that goes into the image's record, besides the image and `features`."""

    def serialize(self, image: str) -> bytes:
        """The image's record. Raises `ImageError` if that one image cannot be used."""


def write_records(job: Job, skipped: Sequence[Skipped], output: Path) -> records.RecordFolder:
    """`skipped` is what the reader left out."""
    images, labels = job.source.order(job.num_labels), records.LABELS[job.task]
    if not images:
        raise TfcountError(f"There is no {labels.removesuffix('s')} to prepare." + _first_cause(skipped))
    if not any(job.source.version(image) for image in images):
        raise TfcountError(f"{job.source.path}: none of the {len(images)} images is there, such as {images[0]}.")
    fingerprint = _fingerprint(job, images)
    if _is_already_written(output, fingerprint):
        _log.info("%s is already prepared.", output)
        return records.RecordFolder.open(output)

    partial = records.partial_path(output)
    partial.mkdir(parents=True, exist_ok=True)
    with storage.exclusive(partial / _LOCK, output):
        _claim(partial, fingerprint)
        shards = _write_shards(job, images, partial)
        skipped = [*skipped, *(Skipped(**entry) for shard in shards for entry in shard.pop("skipped"))]
        if not any(shard["images"] for shard in shards):
            for file in partial.glob("[!.]*"):
                file.unlink()
            raise TfcountError("None of the images could be used." + _first_cause(skipped[-1:]))
        manifest = {
            "format_version": records.FORMAT_VERSION if "regions" in job.features else 1,
            "task": job.task,
            "features": job.features,
            **job.notes,
            "fingerprint": fingerprint,
            "num_images": sum(len(shard["images"]) for shard in shards),
            f"num_{labels}": sum(shard[f"num_{labels}"] for shard in shards),
            "skipped": [dataclasses.asdict(entry) for entry in skipped],
            "shards": shards,
        }
        storage.write_json(partial / records.MANIFEST, manifest)
    if output.exists():
        output.resolve().rmdir()
    partial.rename(output.resolve())
    for leftover in (*output.glob("*.done"), output / _JOB, output / _LOCK):
        leftover.unlink(missing_ok=True)
    return records.RecordFolder.open(output)


def _first_cause(skipped: Sequence[Skipped]) -> str:
    return f" {skipped[0].detail}" if skipped else ""


def _fingerprint(job: Job, images: Sequence[str]) -> str:
    digest = hashlib.sha256(json.dumps(job.features).encode())
    for image in images:
        digest.update(json.dumps([job.source.version(image), *job.inputs(image)]).encode())
    return digest.hexdigest()[:32]


def _is_already_written(output: Path, fingerprint: str) -> bool:
    if not output.exists() or (output.is_dir() and not any(output.iterdir())):
        return False
    if not (output / records.MANIFEST).is_file():
        raise TfcountError(f"{output}: holds something else. Name a new or empty folder.")
    if records.RecordFolder.open(output).manifest["fingerprint"] != fingerprint:
        raise TfcountError(f"{output}: holds records made from other inputs. Remove it, or name another folder.")
    return True


def _claim(partial: Path, fingerprint: str) -> None:
    note = partial / _JOB
    if all(file == note for file in partial.glob("[!.]*")):  # No shard was finished, so there is nothing to lose.
        storage.write_json(note, {"fingerprint": fingerprint})
    elif not note.exists() or storage.read_json(note) != {"fingerprint": fingerprint}:
        raise TfcountError(f"{partial}: holds an unfinished run on other inputs. Remove it, or name another output.")


def _write_shards(job: Job, images: Sequence[str], folder: Path) -> list[dict[str, Any]]:
    starts = range(0, len(images), IMAGES_PER_SHARD)
    # A shard counts as written once its receipt exists.
    receipts = [folder / f"records-{index:05d}.done" for index in range(len(starts))]
    chunks = [images[start : start + IMAGES_PER_SHARD] for start in starts]
    done = sum(len(chunk) for chunk, receipt in zip(chunks, receipts, strict=True) if receipt.exists())
    if done:
        _log.info("Resuming: %d of %d images are done.", done, len(images))
    with tqdm(total=len(images), initial=done, desc="Preparing", unit="image", disable=None) as progress:
        for chunk, receipt in zip(chunks, receipts, strict=True):
            if not receipt.exists():
                storage.write_json(receipt, _write_shard(job, chunk, receipt.with_suffix(".tfrecord"), progress))
    return [storage.read_json(receipt) for receipt in receipts]


def _write_shard(job: Job, images: Sequence[str], file: Path, progress: "tqdm[Any]") -> dict[str, Any]:
    written, skipped = [], []
    with storage.atomic_file(file) as temporary, tf.io.TFRecordWriter(str(temporary)) as writer:
        for image in images:
            try:
                writer.write(job.serialize(image))
                written.append(image)
            except ImageError as error:
                skipped.append(dataclasses.asdict(Skipped("image not usable", str(error))))
            progress.update()
    return {
        "file": file.name,
        "bytes": file.stat().st_size,
        f"num_{records.LABELS[job.task]}": sum(job.num_labels[image] for image in written),
        "images": written,
        "skipped": skipped,
    }
