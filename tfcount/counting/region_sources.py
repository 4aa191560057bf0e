"""Where a counting record's regions come from: photographs, feature files, or earlier records."""

import dataclasses
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tfcount.backbones import hub, owlvit
from tfcount.backbones.checkpoint import Checkpoint
from tfcount.configuration import COUNTING, Config, counts_proposals
from tfcount.counting import question_records
from tfcount.counting.by_question import proposals
from tfcount.errors import TfcountError
from tfcount.formats.examples import ImageRegions, Skipped
from tfcount.formats.feature_files import FeatureFiles
from tfcount.images.decode import read_image
from tfcount.images.resize import resize
from tfcount.records import record_folder
from tfcount.records.sources import EarlierRecords, ImageFolder, Source
from tfcount.types import Tensor


@dataclasses.dataclass(frozen=True)
class RegionSource:
    """`features` describes the regions in a manifest, and `photographs` is the folder that they were made from."""

    source: Source[ImageRegions]
    features: dict[str, Any]
    photographs: str = ""
    skipped: tuple[Skipped, ...] = ()


def from_photographs(images: Path, config: Config, backbone_dir: Path | None = None) -> RegionSource:
    backbone = _Backbone(config, backbone_dir)
    return RegionSource(ImageFolder(images, backbone.from_photograph), backbone.description(), str(images.resolve()))


def from_features(path: Path, config: Config, backbone_dir: Path | None = None) -> RegionSource:
    """`path` is a record folder, or feature files."""
    if (
        counts_proposals(config)
        and not (path / record_folder.MANIFEST).exists()
        and not record_folder.is_unfinished(path)
    ):
        files = FeatureFiles(path)
        return RegionSource(files, {"regions": proposals.FILES, "width": files.width}, skipped=tuple(files.skipped))
    if path.is_file() or any(path.glob("*.npz")) or any(path.glob("*.tsv*")):
        raise TfcountError(
            f"{path}: this config needs OWL-ViT's own features, from --images or from a record folder. Feature files "
            "are for the counting paper's models, such as --config=howmany_irlc."
        )
    folder, backbone = record_folder.RecordFolder.open(path, COUNTING), _Backbone(config, backbone_dir)
    if "regions" in folder.manifest["features"] or not counts_proposals(config):
        question_records.check(folder, config)
        features = folder.manifest["features"]
    else:
        question_records.check_patches(folder, config)
        features = backbone.description()
    source = EarlierRecords(folder, backbone.from_record)
    return RegionSource(source, features, folder.manifest.get("photographs", ""))


class _Backbone:
    """OWL-ViT's parts, each loaded when it is first needed."""

    def __init__(self, config: Config, backbone_dir: Path | None) -> None:
        self._config, self._backbone_dir = config, backbone_dir

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process loads the parts for itself."""
        return _Backbone, (self._config, self._backbone_dir)

    def description(self) -> dict[str, Any]:
        if not counts_proposals(self._config):
            return question_records.features_of(self._config)
        return {**proposals.description(self._config), "width": proposals.feature_width(self._files)}

    def from_photograph(self, path: Path) -> ImageRegions:
        pixels = read_image(path)
        patches = self.tower(resize(pixels, self._config.image_size))
        return self.regions(ImageRegions(np.asarray(patches).astype(np.float16), size=pixels.shape[1::-1]))

    def from_record(self, serialized: bytes) -> ImageRegions:
        return self.regions(question_records.parse(serialized).regions)

    def regions(self, given: ImageRegions) -> ImageRegions:
        """Chooses the proposals among an image's patches, if the config wants them."""
        if given.boxes is not None or not counts_proposals(self._config):
            return given
        chosen = self._proposals(given.features[None])
        return ImageRegions(chosen["features"].numpy()[0].astype(np.float16), chosen["boxes"].numpy()[0], given.size)

    @functools.cached_property
    def tower(self) -> Callable[[Tensor], Tensor]:
        layer, int8 = owlvit.ImageTower(self._files, self._config.image_size), self._config.get("int8", False)
        return tf.function(lambda pixels: layer(pixels[None], xla=True, int8=int8)[0], autograph=False)

    @functools.cached_property
    def _proposals(self) -> Callable[[Tensor], dict[str, Tensor]]:
        return tf.function(proposals.Proposals(self._files, self._config), autograph=False)

    @functools.cached_property
    def _files(self) -> Checkpoint:
        config = self._config
        return Checkpoint(hub.fetch(config.backbone, config.backbone_revision, owlvit.FILES, self._backbone_dir))
