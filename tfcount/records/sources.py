"""Where `prepare` finds the images that its labels name."""

import hashlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Generic, Protocol, TypeVar

from tfcount.errors import ImageError, TfcountError
from tfcount.images import listing
from tfcount.images.decode import is_named_like_an_image
from tfcount.io import paths
from tfcount.records.record_folder import RecordFolder

_Value = TypeVar("_Value", covariant=True)


class Source(Protocol[_Value]):
    @property
    def path(self) -> Path | str: ...

    def __call__(self, image: str) -> _Value:
        """What this source has of the named image. Raises `ImageError` if that one image cannot be had."""

    def order(self, images: Iterable[str]) -> list[str]:
        """The images, in the order that is cheapest to read."""

    def version(self, image: str) -> object:
        """A value that changes when the image does, so that stale records are not taken for current ones."""


class ImageFolder(Generic[_Value]):
    """A folder of photographs, each of which is given to `read`. `expect` may be told their order beforehand."""

    def __init__(
        self, path: Path, read: Callable[[Path], _Value], expect: Callable[[Iterable[Path]], None] | None = None
    ) -> None:
        if not path.is_dir():
            raise TfcountError(f"{path}: no such folder of images.")
        self.path, self._read, self.expect = path, read, expect

    def __call__(self, image: str) -> _Value:
        return self._read(self.path / image)

    def order(self, images: Iterable[str]) -> list[str]:
        return sorted(images)

    def holds(self, image: str) -> bool:
        return paths.as_stored(self.path / image).is_file()

    def names(self) -> list[str]:
        return [own for own in paths.files_under(self.path, is_named_like_an_image) if not listing.is_hidden(own)]

    def version(self, image: str) -> object:
        try:
            with paths.as_stored(self.path / image).open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
        except OSError:
            return None


class EarlierRecords(Generic[_Value]):
    """A record folder, each of whose records is given to `parse`. One shard is in memory at a time."""

    def __init__(self, folder: RecordFolder, parse: Callable[[bytes], _Value]) -> None:
        self.path, self._folder, self._parse = folder.path, folder, parse
        self._shards, self.features = folder.manifest["shards"], folder.features
        self._shard_of = {image: index for index, shard in enumerate(self._shards) for image in shard["images"]}
        self._loaded: dict[str, bytes] = {}

    def __call__(self, image: str) -> _Value:
        if image not in self._shard_of:
            raise ImageError(f"{image}: {self.path} holds no features for it.")
        if image not in self._loaded:
            shard = self._shards[self._shard_of[image]]
            records = (serialized for _, serialized in self._folder.shard_records(shard))
            self._loaded = dict(zip(shard["images"], records, strict=True))
        return self._parse(self._loaded[image])

    def order(self, images: Iterable[str]) -> list[str]:
        return sorted(images, key=lambda image: (self._shard_of.get(image, -1), image))

    def holds(self, image: str) -> bool:
        return image in self._shard_of

    def names(self) -> list[str]:
        return list(self._shard_of)

    def version(self, image: str) -> object:
        return self._folder.manifest["fingerprint"]
