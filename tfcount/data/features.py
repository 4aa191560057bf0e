"""Where `prepare` gets an image's features: from the backbone, or from an earlier record folder."""

import functools
import hashlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import tensorflow as tf

from tfcount._types import Tensor
from tfcount.backbones import hub, owlvit
from tfcount.backbones.checkpoint import Checkpoint
from tfcount.data.records import RecordFolder
from tfcount.errors import ImageError, TfcountError
from tfcount.images.decode import read_image
from tfcount.images.resize import resize


class FeatureSource(Protocol):
    path: Path

    def __call__(self, image: str) -> np.ndarray:
        """The features of the named image. Raises `ImageError` if that one image cannot be had."""

    def order(self, images: Iterable[str]) -> list[str]:
        """The images, in the order that is cheapest to read."""

    def version(self, image: str) -> object:
        """A value that changes when the image does, so that stale records are not taken for current ones."""


class BackboneFeatures:
    """Runs the backbone over a folder of photographs."""

    def __init__(self, path: Path, config: Any, backbone_dir: Path | None = None) -> None:
        if not path.is_dir():
            raise TfcountError(f"{path}: no such folder of images.")
        self.path, self._config, self._backbone_dir = path, config, backbone_dir

    @functools.cached_property
    def _encode(self) -> Callable[[Tensor], Tensor]:
        config = self._config
        folder = hub.fetch(config.backbone, config.backbone_revision, owlvit.FILES, self._backbone_dir)
        tower = owlvit.ImageTower(Checkpoint(folder), config.image_size)
        return tf.function(lambda pixels: tower(pixels[None])[0], jit_compile=True)

    def __call__(self, image: str) -> np.ndarray:
        pixels = resize(read_image(self.path / image), self._config.image_size)
        return np.asarray(self._encode(pixels))

    def order(self, images: Iterable[str]) -> list[str]:
        return sorted(images)

    def version(self, image: str) -> object:
        try:
            with open(self.path / image, "rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
        except OSError:
            return None


class StoredFeatures:
    """Reuses the features in a record folder, holding one shard in memory at a time."""

    def __init__(self, path: Path, config: Any) -> None:
        self.path, self._folder = path, RecordFolder.open(path)
        self._folder.check_backbone(config)
        shards = self._folder.manifest["shards"]
        self._shard_of = {image: index for index, shard in enumerate(shards) for image in shard["images"]}
        self._loaded_shard: int | None = None
        self._loaded: dict[str, np.ndarray] = {}

    def __call__(self, image: str) -> np.ndarray:
        if (index := self._shard_of.get(image)) is None:
            raise ImageError(f"{image}: {self.path} holds no features for it.")
        if index != self._loaded_shard:
            records = self._folder.shard_records(self._folder.manifest["shards"][index])
            self._loaded = {record.image: record.features for record in records}
            self._loaded_shard = index
        return self._loaded[image]

    def order(self, images: Iterable[str]) -> list[str]:
        return sorted(images, key=lambda image: (self._shard_of.get(image, -1), image))

    def version(self, image: str) -> object:
        return self._folder.manifest["fingerprint"]
