"""Reads Visual Genome (Krishna et al. 2017), v1.0 or v1.2: its images, questions and region descriptions."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from tfcount.errors import TfcountError
from tfcount.io import archives, json_files


class _Numbered(msgspec.Struct, kw_only=True):
    """Version 1.0 says "id" where version 1.2 says "image_id" or "qa_id"."""

    id: Any = None
    newer_id: int | None = msgspec.field(default=None, name="image_id")

    def __post_init__(self) -> None:
        self.id = self.id if self.newer_id is None else self.newer_id
        if not isinstance(self.id, int):
            raise ValueError("it has no whole number as its id")


class ImageData(_Numbered, kw_only=True):
    width: float
    height: float
    coco_id: int | None = None
    url: Any = None

    @property
    def name(self) -> str:
        """This is the image's path in Visual Genome's own download."""
        return "/".join(str(self.url or f"VG_100K/{self.id}.jpg").split("/")[-2:])


class QuestionAnswer(_Numbered, kw_only=True):
    newer_id: int | None = msgspec.field(default=None, name="qa_id")
    question: str
    answer: str


class _AskedImage(_Numbered, kw_only=True):
    qas: list[QuestionAnswer]


class Description(msgspec.Struct):
    phrase: str
    x: float
    y: float
    width: float
    height: float


class DescribedImage(_Numbered, kw_only=True):
    """Each of `regions` is a `Description`, which needs checking only if the image is used."""

    regions: list[Any]


_Image = TypeVar("_Image", bound=_Numbered)


def images(folder: Path) -> dict[int, ImageData]:
    return {image.id: image for member in _files(folder, "image_data") for image, _ in entries(member, ImageData)}


def question_answers(folder: Path) -> Iterator[tuple[int, QuestionAnswer]]:
    """Yields each question after its image's id."""
    for member in _files(folder, "question_answers"):
        yield from ((image.id, pair) for image, _ in entries(member, _AskedImage) for pair in image.qas)


def entries(member: archives.Member, kind: type[_Image]) -> Iterator[tuple[_Image, str]]:
    """Yields each image of a file, and where it stands."""
    where = ""
    for number, entry in enumerate(json_files.items(member, "item"), 1):
        where = f"{member}: entry {number}"
        yield json_files.convert(entry, kind, where), where
    if not where and kind is not ImageData:
        raise TfcountError(f"{member}: expected a list of images, as in Visual Genome.")


def _files(folder: Path, stem: str) -> list[archives.Member]:
    found = [m for m in archives.members(folder, 2) if m.name.startswith(stem) and m.name.endswith(".json")]
    if not found:
        raise TfcountError(f"{folder}: has no {stem}.json from Visual Genome, zipped or not.")
    return found
