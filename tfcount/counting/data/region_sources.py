"""Where a counting record's regions come from: photographs, feature files, or earlier records."""

import dataclasses
import functools
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np

from tfcount.backbones import hardware, owlvit
from tfcount.backbones.batches import BatchedEncoder
from tfcount.backbones.checkpoint import Checkpoint
from tfcount.counting.config import CounterConfig
from tfcount.counting.data import question_records
from tfcount.errors import TfcountError
from tfcount.formats.examples import ImageRegions, Skipped
from tfcount.images.photograph import Photograph
from tfcount.images.read_ahead import ReadAhead
from tfcount.records import record_folder
from tfcount.records.record_folder import RecordFolder
from tfcount.records.sources import EarlierRecords, ImageFolder, Source
from tfcount.saving.model_folder import ModelFolder

FILES = "files"  # What a manifest says of regions from feature files

_Config = TypeVar("_Config", bound=CounterConfig)


@dataclasses.dataclass(frozen=True)
class RegionSource:
    """`features` describes the regions in a manifest, and `photographs` is the folder that they were made from."""

    source: Source[ImageRegions]
    features: dict[str, Any]
    photographs: str = ""
    skipped: tuple[Skipped, ...] = ()


class PatchMaker(Generic[_Config]):
    """Fills records with all of OWL-ViT's patches, and tells whether records suit a model. It loads its parts late."""

    made_by = "backbone/image_tower/"  # The weights that the records' features come from

    def __init__(self, config: _Config, backbone_dir: Path | None = None) -> None:
        self.config, self.backbone_dir = config.computing_in(hardware.precision_for(config)), backbone_dir
        self._ahead: ReadAhead | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process loads the backbone for itself, and keeps to this machine's precision."""
        return type(self), (self.config, self.backbone_dir)

    def description(self) -> dict[str, Any]:
        """Returns what a manifest says of the regions that are made from photographs."""
        return self.config.patch_features() | record_folder.noting(self.config.wanted_precision)

    def refine(self, given: ImageRegions) -> ImageRegions:
        """Turns the backbone's features, or those in an earlier record, into what is stored."""
        return given

    def check(self, folder: RecordFolder, features: Mapping[str, Any]) -> None:
        """Refuses records that a model with this config, and trained on these `features`, cannot read."""
        if folder.features.get("regions"):
            raise TfcountError(
                f"{folder.path}: holds object proposals, but this model needs patches. Prepare it with its config."
            )
        folder.check_features(self.config.patch_features())

    def check_all(self, folders: Sequence[RecordFolder], model: ModelFolder[Any] | None) -> None:
        """Refuses records that differ from each other, or from what a stored `model` would make of the photographs."""
        if model and any(name.startswith(self.made_by) for name in model.tuned_weights):
            raise TfcountError(
                f"{model.path}: its backbone was tuned, and records hold the features of the untuned one. Train it "
                "with `fit`. To score it, give the --output of `tfcount count` to `tfcount evaluate --predictions`."
            )
        for folder in folders:
            self.check(folder, (model or folders[0]).features)

    def description_from(self, folder: RecordFolder) -> dict[str, Any]:
        """Returns what a manifest says of the regions that are made from these records, if they can be."""
        self.check(folder, {})
        return folder.features

    def from_photographs(self, images: Path) -> RegionSource:
        folder = ImageFolder(images, self._from_file, self._expect)
        return RegionSource(folder, self.description(), str(images.resolve()))

    def from_features(self, path: Path) -> RegionSource:
        if path.is_file() or any(path.glob("*.npz")) or any(path.glob("*.tsv*")):
            raise TfcountError(
                f"{path}: this config needs its backbone's own features, from --images or from a record folder. "
                "Feature files are for the counting paper's models, such as --config=howmany_irlc."
            )
        folder = RecordFolder.open(path, self.config.task)
        return RegionSource(
            EarlierRecords(folder, self._from_record), self.description_from(folder), folder.photographs
        )

    def from_photograph(self, photograph: Photograph) -> ImageRegions:
        return self.refine(ImageRegions(np.asarray(self._tower(photograph), np.float16), size=photograph.size))

    def _expect(self, paths: Iterable[Path]) -> None:
        self._ahead = ReadAhead(paths)

    def _from_file(self, path: Path) -> ImageRegions:
        return self.from_photograph(self._ahead.read(path) if self._ahead else Photograph.read(path))

    def _from_record(self, serialized: bytes) -> ImageRegions:
        return self.refine(question_records.parse_regions(serialized))

    @functools.cached_property
    def _tower(self) -> BatchedEncoder:
        layer, precision = owlvit.ImageTower(self._files, self.config.image_size), self.config.wanted_precision
        encoder = BatchedEncoder(lambda images: layer(images, xla=True, precision=precision), self.config.image_size)
        encoder.follow(self._ahead)
        return encoder

    @functools.cached_property
    def _files(self) -> Checkpoint:
        return owlvit.fetch(self.config, self.backbone_dir)
