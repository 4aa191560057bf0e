"""Reads TensorFlow Datasets' `coco_captions`, or another data set with its features."""

import os
from collections.abc import Iterable, Iterator
from typing import Any

from tfcount.errors import TfcountError, first_line
from tfcount.formats.caption_splits import split_names
from tfcount.formats.captions import Entry

_FEATURES = ("image", "image/filename", "image/id", "captions")


class TfdsCaptions:
    """The captions in a split, and a `Source` of its images' files. Nothing is downloaded or decoded."""

    def __init__(self, name: str, split: str | None, use_restval: bool) -> None:
        try:
            import tensorflow_datasets as tfds
        except ImportError:
            raise TfcountError('Reading TensorFlow Datasets needs `pip install "tfcount[tfds]"`.') from None
        self.path = f"tfds:{name}"
        try:
            builder = tfds.builder(name, data_dir=os.environ.get("TFDS_DATA_DIR") or None)
        except (tfds.core.DatasetNotFoundError, ValueError) as error:
            raise TfcountError(
                f"{self.path}: TensorFlow Datasets has no such data set ({first_line(error)})."
            ) from error
        if missing := [feature for feature in _FEATURES if feature not in builder.info.features]:
            raise TfcountError(f"{self.path}: has no {', '.join(missing)}, as coco_captions does.")
        if not builder.is_prepared():
            raise TfcountError(
                f"{self.path}: not in {builder.data_dir}. Run `tfds build {name}`, or set $TFDS_DATA_DIR."
            )
        known = sorted(builder.info.splits)
        if not (names := split_names(split or "", known, use_restval)):
            raise TfcountError(f"{self.path}: give one of its splits as --split: {', '.join(known)}.")
        self._builder, self._splits, self._version = builder, names, str(builder.info.full_name)
        self._dataset = builder.as_dataset("+".join(names), decoders={"image": tfds.decode.SkipDecoding()})
        self._positions: dict[str, int] = {}
        self._examples: Iterator[Any] = self._dataset.as_numpy_iterator()

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process gets shards in any order, so it needs to know where each image is stored."""
        places = {}
        for split in self._splits:
            for position, example in enumerate(_in_stored_order(self._builder, split)):
                places[example["image/filename"].decode()] = split, position
        return _ImagesByPlace, (self.path, str(self._builder.data_dir), self._version, places)

    def entries(self) -> list[Entry]:
        entries = []
        for position, example in enumerate(self._dataset.as_numpy_iterator()):
            image = example["image/filename"].decode()
            self._positions[image] = position
            captions = (" ".join(text.decode().split()) for text in example["captions"]["text"])
            entries += [Entry(f"{self.path}, {image}", image, text, int(example["image/id"])) for text in captions]
        return entries

    def __call__(self, image: str) -> bytes:
        """Reads on from the last image asked for, so images must come in `order`."""
        return next(found["image"] for found in self._examples if found["image/filename"].decode() == image)

    def order(self, images: Iterable[str]) -> list[str]:
        return sorted(images, key=self._positions.__getitem__)

    def version(self, image: str) -> object:
        return self._version


class _ImagesByPlace:
    """Gives the same files in any order. `places` has each one's split, and its position there."""

    def __init__(self, path: str, data_dir: str, version: str, places: dict[str, tuple[str, int]]) -> None:
        import tensorflow_datasets as tfds

        self.path, self._version, self._places = path, version, places
        self._builder = tfds.builder_from_directory(data_dir)
        self._next_place: tuple[str, int] | None = None
        self._examples: Iterator[Any] = iter(())

    def __call__(self, image: str) -> bytes:
        split, position = self._places[image]
        if (split, position) != self._next_place:
            self._examples = _in_stored_order(self._builder, f"{split}[{position}:]")
        self._next_place = split, position + 1
        return next(self._examples)["image"]

    def version(self, image: str) -> object:
        return self._version


def _in_stored_order(builder: Any, split: str) -> Iterator[Any]:
    """By default TFDS interleaves its files, while the positions in a slice count through one file after another."""
    import tensorflow_datasets as tfds

    config = tfds.ReadConfig(interleave_cycle_length=1, try_autocache=False)
    dataset = builder.as_dataset(split, decoders={"image": tfds.decode.SkipDecoding()}, read_config=config)
    return dataset.as_numpy_iterator()
