"""Reads Visual Genome (Krishna et al. 2017), v1.0 or v1.2: its images, questions and region descriptions."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tfcount.errors import TfcountError
from tfcount.io import archives


@dataclasses.dataclass(frozen=True)
class ImageData:
    """`name` is the image's path in Visual Genome's own download."""

    name: str
    width: float
    height: float
    coco_id: int | None


@dataclasses.dataclass(frozen=True)
class QuestionAnswer:
    qa_id: int
    image_id: int
    question: str
    answer: str


def images(folder: Path) -> dict[int, ImageData]:
    found = {}
    for member in _files(folder, "image_data"):
        for index, entry in enumerate(member.items("item")):
            where = f"{member}: entry {index + 1}"
            image_id = field(entry, ("image_id", "id"), int, where)
            width, height = (field(entry, (name,), int | float, where) for name in ("width", "height"))
            name = "/".join(str(entry.get("url") or f"VG_100K/{image_id}.jpg").split("/")[-2:])
            coco_id = None if entry.get("coco_id") is None else field(entry, ("coco_id",), int, where)
            found[image_id] = ImageData(name, width, height, coco_id)
    return found


def question_answers(folder: Path) -> Iterator[QuestionAnswer]:
    for member in _files(folder, "question_answers"):
        for image_id, pairs, where in per_image(member, "qas"):
            for pair in pairs:
                texts = (field(pair, (name,), str, where) for name in ("question", "answer"))
                yield QuestionAnswer(field(pair, ("qa_id", "id"), int, where), image_id, *texts)


def per_image(member: archives.Member, key: str) -> Iterator[tuple[int, list[Any], str]]:
    """Each image's id, its list under `key`, and where that is."""
    index = -1
    for index, entry in enumerate(member.items("item")):
        where = f"{member}: entry {index + 1}"
        yield field(entry, ("image_id", "id"), int, where), field(entry, (key,), list, where), where
    if index < 0:
        raise TfcountError(f'{member}: expected a list of images, each with "{key}", as in Visual Genome.')


def field(entry: Any, names: tuple[str, ...], kind: Any, where: str) -> Any:
    """The first of `names` that is there: v1.0 says "id" where v1.2 says "image_id" or "qa_id"."""
    value = next((entry[name] for name in names if name in entry), None) if isinstance(entry, dict) else None
    if not isinstance(value, kind):
        raise TfcountError(f'{where} has no valid "{names[0]}".')
    return value


def _files(folder: Path, stem: str) -> list[archives.Member]:
    found = [m for m in archives.members(folder, 2) if m.name.startswith(stem) and m.name.endswith(".json")]
    if not found:
        raise TfcountError(f"{folder}: has no {stem}.json from Visual Genome, zipped or not.")
    return found
