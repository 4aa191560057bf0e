"""The unit of `prepare`'s work: one TFRecord file, and the receipt that says it is whole."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

import tensorflow as tf

from tfcount.errors import ImageError, ImageMemoryError
from tfcount.formats.examples import Skipped
from tfcount.io import paths, storage
from tfcount.records import record_folder
from tfcount.records.sources import Source

RECEIPTS = "records-*.done"


class Job(Protocol):
    """What to write. It can be pickled, without any backbone that it has loaded.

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


@dataclasses.dataclass(frozen=True)
class Shard:
    folder: Path
    number: int
    images: list[str]

    @property
    def file(self) -> Path:
        return self.folder / f"records-{self.number:05d}.tfrecord"

    @property
    def receipt_file(self) -> Path:
        return self.folder / f"records-{self.number:05d}.done"

    def receipt(self) -> dict[str, Any] | None:
        """The manifest's entry, with the images that were `skipped`. None until the shard is whole."""
        if not self.receipt_file.exists() or not self.file.exists():
            return None
        receipt = storage.read_json(self.receipt_file)
        return receipt if receipt["bytes"] == self.file.stat().st_size else None

    def write(self, job: Job, after_image: Callable[[], object] = lambda: None) -> None:
        """Two processes may do this at once, as when a Beam runner gives a slow worker's shard to another."""
        serialized, skipped = {}, []
        for image in self.images:
            try:
                serialized[image] = job.serialize(image)
            except ImageMemoryError:  # The image would be lost for good, and another run may have the memory.
                raise
            except ImageError as error:
                skipped.append(dataclasses.asdict(Skipped("image not usable", str(error))))
            after_image()
        with (
            storage.atomic_file(self.file, is_shared=True) as temporary,
            paths.os_errors(self.file),
            tf.io.TFRecordWriter(str(temporary)) as writer,
        ):
            for record in serialized.values():
                writer.write(record)
        receipt = {
            "file": self.file.name,
            "bytes": self.file.stat().st_size,
            f"num_{record_folder.LABELS[job.task]}": sum(job.num_labels[image] for image in serialized),
            "images": list(serialized),
            "skipped": skipped,
        }
        storage.write_json(self.receipt_file, receipt, is_shared=True)
