"""Writes a record folder, shard by shard, and goes on from the last whole shard after an interruption."""

import collections
import dataclasses
import hashlib
import json
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tensorflow as tf
from tqdm import tqdm

from tfcount import storage
from tfcount.data import records
from tfcount.data.examples import Question, Skipped
from tfcount.data.features import FeatureSource
from tfcount.errors import ImageError, TfcountError

IMAGES_PER_SHARD = 64
_JOB = "job.json"
_LOCK = ".lock"

_log = logging.getLogger(__name__)


def write_records(
    questions: Sequence[Question], skipped: Sequence[Skipped], source: FeatureSource, config: Any, output: Path
) -> records.RecordFolder:
    """Writes `questions` and their images' features to `output`. `skipped` is what the reader left out."""
    by_image = collections.defaultdict(list)
    for question in questions:
        by_image[question.image].append(question)
    groups = [by_image[image] for image in source.order(by_image)]
    if not groups:
        raise TfcountError("There is no question to prepare." + _first_cause(skipped))
    if not any(source.version(image) for image in by_image):
        raise TfcountError(f"{source.path}: none of the {len(groups)} images is there, such as {groups[0][0].image}.")
    fingerprint = _fingerprint(groups, source, config)
    if _is_already_written(output, fingerprint):
        _log.info("%s is already prepared.", output)
        return records.RecordFolder.open(output)

    partial = records.partial_path(output)
    partial.mkdir(parents=True, exist_ok=True)
    with storage.exclusive(partial / _LOCK, output):
        _claim(partial, fingerprint)
        shards = _write_shards(groups, source, partial)
        skipped = [*skipped, *(Skipped(**entry) for shard in shards for entry in shard.pop("skipped"))]
        if not any(shard["images"] for shard in shards):
            for file in partial.glob("[!.]*"):
                file.unlink()
            raise TfcountError("None of the images could be used." + _first_cause(skipped[-1:]))
        manifest = {
            "format_version": records.FORMAT_VERSION,
            "task": "counting",
            "features": records.backbone_of(config),
            "fingerprint": fingerprint,
            "num_images": sum(len(shard["images"]) for shard in shards),
            "num_questions": sum(shard["num_questions"] for shard in shards),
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


def _fingerprint(groups: Sequence[Sequence[Question]], source: FeatureSource, config: Any) -> str:
    digest = hashlib.sha256(json.dumps(records.backbone_of(config)).encode())
    for group in groups:
        digest.update(json.dumps([source.version(group[0].image), *map(dataclasses.astuple, group)]).encode())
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
    job = partial / _JOB
    if all(file == job for file in partial.glob("[!.]*")):  # No shard was finished, so there is nothing to lose.
        storage.write_json(job, {"fingerprint": fingerprint})
    elif not job.exists() or storage.read_json(job) != {"fingerprint": fingerprint}:
        raise TfcountError(f"{partial}: holds an unfinished run on other inputs. Remove it, or name another output.")


def _write_shards(groups: Sequence[Sequence[Question]], source: FeatureSource, folder: Path) -> list[dict[str, Any]]:
    starts = range(0, len(groups), IMAGES_PER_SHARD)
    # A shard counts as written once its receipt exists.
    receipts = [folder / f"records-{index:05d}.done" for index in range(len(starts))]
    chunks = [groups[start : start + IMAGES_PER_SHARD] for start in starts]
    done = sum(len(chunk) for chunk, receipt in zip(chunks, receipts, strict=True) if receipt.exists())
    if done:
        _log.info("Resuming: %d of %d images are done.", done, len(groups))
    with tqdm(total=len(groups), initial=done, desc="Preparing", unit="image", disable=None) as progress:
        for chunk, receipt in zip(chunks, receipts, strict=True):
            if not receipt.exists():
                storage.write_json(receipt, _write_shard(chunk, source, receipt.with_suffix(".tfrecord"), progress))
    return [storage.read_json(receipt) for receipt in receipts]


def _write_shard(
    groups: Sequence[Sequence[Question]], source: FeatureSource, file: Path, progress: "tqdm[Any]"
) -> dict[str, Any]:
    images, skipped, num_questions = [], [], 0
    with storage.atomic_file(file) as temporary, tf.io.TFRecordWriter(str(temporary)) as writer:
        for group in groups:
            try:
                writer.write(records.serialize(source(group[0].image), group))
            except ImageError as error:
                skipped.append(dataclasses.asdict(Skipped("image not usable", str(error))))
            else:
                images.append(group[0].image)
                num_questions += len(group)
            progress.update()
    size = file.stat().st_size
    return {"file": file.name, "bytes": size, "num_questions": num_questions, "images": images, "skipped": skipped}
