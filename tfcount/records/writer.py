"""Writes a record folder, shard by shard, and goes on from the last whole shard after an interruption."""

import dataclasses
import hashlib
import itertools
import json
import logging
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeAlias

from tqdm import tqdm

from tfcount import progress
from tfcount.errors import TfcountError
from tfcount.formats.examples import Skipped
from tfcount.io import paths, storage
from tfcount.records import record_folder
from tfcount.records.shards import RECEIPTS, Job, Shard
from tfcount.records.sources import ImageFolder
from tfcount.wording import quantity

IMAGES_PER_SHARD = 64
_LOCK = ".lock"
_REMOTE_READERS = 16

ShardWriter: TypeAlias = Callable[[Job, Sequence[Shard]], None]

_log = logging.getLogger(__name__)


def write_here(job: Job, shards: Sequence[Shard]) -> None:
    """Writes the shards one after another, in this process."""
    total = len(job.num_labels)
    done = total - sum(len(shard.images) for shard in shards)
    if isinstance(source := job.source, ImageFolder) and source.expect:
        source.expect(source.path / image for shard in shards for image in shard.images)
    with tqdm(total=total, initial=done, desc="Preparing", unit="image", disable=None) as bar:

        def advance() -> None:
            bar.update()
            progress.report("Preparing", next(turns) / total)

        turns = itertools.count(done + 1)
        for shard in shards:
            shard.write(job, advance)


def check_output(output: Path) -> None:
    """Refuses what can be refused without reading an image."""
    partial = record_folder.partial_path(output)
    if (output / record_folder.MANIFEST).is_file():
        record_folder.RecordFolder.open(output)
    elif output.exists() and not _is_free(output, is_built_in_place=partial == output.resolve()):
        raise TfcountError(f"{output}: holds something else. Name a new or empty folder.")
    elif (partial / _LOCK).exists():
        with storage.exclusive(partial / _LOCK, output):
            pass


def as_begun(job: Job, earlier: Job, output: Path, lacking: str) -> Job:
    """Returns the `earlier` job, which is without `lacking`, if an earlier release began `output` with that."""
    notes = (output / record_folder.MANIFEST, record_folder.partial_path(output) / record_folder.JOB)
    stored = [storage.read_json(note, dict).get("fingerprint") for note in notes if note.is_file()]
    if stored and _fingerprint(earlier, earlier.source.order(earlier.num_labels)) in stored:
        _log.warning("%s was prepared without %s. For records with that, name another.", output, lacking)
        return earlier
    return job


def write_records(
    job: Job, skipped: Sequence[Skipped], output: Path, write_shards: ShardWriter = write_here
) -> record_folder.RecordFolder:
    """`skipped` is what the reader left out. `write_shards` gets the shards that are still to be written."""
    check_output(output)
    images, labels = job.source.order(job.num_labels), record_folder.LABELS[job.task]
    if not images:
        raise TfcountError(f"There is no {labels.removesuffix('s')} to prepare." + _first_cause(skipped))
    if not any(job.source.version(image) for image in images):
        raise TfcountError(f"{job.source.path}: none of the images is there, such as {images[0]}.")
    fingerprint = _fingerprint(job, images)
    if not (output / record_folder.MANIFEST).is_file():
        _build(job, images, skipped, fingerprint, output, write_shards)
    elif record_folder.RecordFolder.open(output).manifest["fingerprint"] == fingerprint:
        _log.info("%s is already prepared.", output)
    else:
        raise TfcountError(f"{output}: holds records made from other inputs. Remove it, or name another folder.")
    if (output / record_folder.JOB).exists():  # Also where an earlier run was killed while it tidied
        _remove(output, RECEIPTS, ".*.partial", _LOCK, record_folder.JOB)
    return record_folder.RecordFolder.open(output)


def _build(
    job: Job, images: list[str], skipped: Sequence[Skipped], fingerprint: str, output: Path, write_shards: ShardWriter
) -> None:
    partial, labels = record_folder.partial_path(output), record_folder.LABELS[job.task]
    with storage.exclusive(partial / _LOCK, output):
        _claim(partial, fingerprint, job.features)
        shards = _write_shards(job, images, partial, write_shards)
        skipped = [*skipped, *(Skipped(**entry) for shard in shards for entry in shard.pop("skipped"))]
        if not any(shard["images"] for shard in shards):
            _remove(partial, "records-*", record_folder.JOB)
            raise TfcountError("None of the images could be used." + _first_cause(skipped[-1:]))
        manifest = {
            "format_version": record_folder.FORMAT_VERSION if "regions" in job.features else 1,
            "task": job.task,
            "features": job.features,
            **job.notes,
            "fingerprint": fingerprint,
            "num_images": sum(len(shard["images"]) for shard in shards),
            f"num_{labels}": sum(shard[f"num_{labels}"] for shard in shards),
            "skipped": [dataclasses.asdict(entry) for entry in skipped],
            "shards": shards,
        }
        storage.write_json(partial / record_folder.MANIFEST, manifest)
    if partial != (target := output.resolve()):  # After the lock is closed, or Windows would not rename its folder
        with storage.writing(output):
            if target.exists():
                target.rmdir()
            partial.rename(target)
        storage.flush_folder(target.parent)


def _first_cause(skipped: Sequence[Skipped]) -> str:
    return f" {skipped[0].detail}" if skipped else ""


def _fingerprint(job: Job, images: Sequence[str]) -> str:
    digest = hashlib.sha256(json.dumps(job.features).encode())
    with ThreadPoolExecutor(_REMOTE_READERS) as pool:
        each = pool.map if paths.is_url(job.source.path) else map  # Reading from a URL is mostly waiting.
        for image, version in zip(images, each(job.source.version, images), strict=True):
            digest.update(json.dumps([version, *job.inputs(image)]).encode())
    return digest.hexdigest()[:32]


def _is_free(output: Path, is_built_in_place: bool) -> bool:
    if not output.is_dir():
        return False
    if is_built_in_place:
        return (output / record_folder.JOB).exists() or not any(output.glob("[!.]*"))
    return not any(output.iterdir())


def _claim(partial: Path, fingerprint: str, features: dict[str, Any]) -> None:
    note = partial / record_folder.JOB
    if all(file == note for file in partial.glob("[!.]*")):  # No shard was finished, so there is nothing to lose.
        storage.write_json(note, {"fingerprint": fingerprint, "precision": record_folder.precision_of(features)})
    elif not note.exists() or storage.read_json(note, dict).get("fingerprint") != fingerprint:
        raise TfcountError(f"{partial}: holds an unfinished run on other inputs. Remove it, or name another output.")
    _remove(partial, ".*.partial")  # What a killed run was writing may be what fills the disk.


def _remove(folder: Path, *patterns: str) -> None:
    """In the order given, so that the file that marks work as left can go last."""
    for pattern in patterns:
        for file in folder.glob(pattern):
            file.unlink(missing_ok=True)


def _write_shards(job: Job, images: list[str], folder: Path, write_shards: ShardWriter) -> list[dict[str, Any]]:
    starts = range(0, len(images), IMAGES_PER_SHARD)
    shards = [Shard(folder, number, images[start : start + IMAGES_PER_SHARD]) for number, start in enumerate(starts)]
    left = [shard for shard in shards if not shard.receipt()]
    if done := len(images) - sum(len(shard.images) for shard in left):
        _log.info("Resuming after %d of %d images.", done, len(images))
    if left:
        write_shards(job, left)
    receipts = [receipt for shard in shards if (receipt := shard.receipt())]
    if missing := len(shards) - len(receipts):
        raise TfcountError(
            f"{folder}: lacks {missing} of its {quantity(len(shards), 'shard')}. Run the same command again."
        )
    return receipts
