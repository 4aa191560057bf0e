"""Reads VQA 2.0's questions and annotations (Goyal et al. 2017)."""

import dataclasses
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tfcount.errors import TfcountError
from tfcount.io import archives

TRAIN, VALIDATION = "train2014", "val2014"


class NoSuchSubsetError(TfcountError):
    """The folder has no files for that part of VQA."""


@dataclasses.dataclass(frozen=True)
class Annotation:
    """`answer` is the one that most people gave, and `answers` are all ten."""

    question_id: int
    answer: str
    answers: tuple[str, ...]
    image_id: Any


@dataclasses.dataclass(frozen=True)
class Asked:
    """`subset` is the part of COCO that the image is in, or "" if the file does not say."""

    question_id: int
    image_id: int
    text: str
    subset: str


def files(folder: Path, kind: str, subset: str) -> list[archives.Member]:
    """The files of `kind`, "questions" or "annotations", that are of `subset` or do not say what they are of."""
    named = [member for member in archives.members(folder, 2) if member.name.endswith(".json") and kind in member.name]
    if not (fitting := [member for member in named if _subset(member) in (subset, "")]):
        example = "v2_OpenEnded_mscoco" if kind == "questions" else "v2_mscoco"
        raise NoSuchSubsetError(
            f"{folder}: has no {kind} for {subset}, such as {example}_{subset}_{kind}.json or its zip."
        )
    return fitting


def questions(member: archives.Member) -> Iterator[Asked]:
    subset = _subset(member)
    for entry in _entries(member, "questions", {"question_id": int, "image_id": int, "question": str}):
        yield Asked(entry["question_id"], entry["image_id"], entry["question"], subset)


def annotations(member: archives.Member) -> Iterator[Annotation]:
    for entry in _entries(member, "annotations", {"question_id": int, "multiple_choice_answer": str, "answers": list}):
        answers = tuple(
            str(answer.get("answer") if isinstance(answer, dict) else answer) for answer in entry["answers"]
        )
        yield Annotation(entry["question_id"], entry["multiple_choice_answer"], answers, entry.get("image_id"))


def _entries(member: archives.Member, section: str, fields: dict[str, type]) -> Iterator[dict[str, Any]]:
    index = -1
    for index, entry in enumerate(member.items(f"{section}.item")):
        for field, kind in fields.items():
            if not isinstance(entry, dict) or not isinstance(entry.get(field), kind):
                raise TfcountError(f'{member}: {section}[{index}] has no valid "{field}".')
        yield entry
    if index < 0:
        raise TfcountError(f'{member}: not a VQA file (it has no "{section}" list, or an empty one).')


def _subset(member: archives.Member) -> str:
    found = re.search(r"(?:train|val|test|test-dev)20[0-9]{2}", member.name)
    header = found or re.search(r'(?<="data_subtype":) ?"[^"]*', member.start().decode(errors="replace"))
    return header[0].strip(' "') if header else ""
