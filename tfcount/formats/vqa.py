"""Reads VQA 2.0's questions and annotations (Goyal et al. 2017)."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from tfcount.errors import TfcountError
from tfcount.io import archives, json_files

TRAIN, VALIDATION = "train2014", "val2014"


class NoSuchSubsetError(TfcountError):
    """The folder has no files for that part of VQA."""


class Annotation(msgspec.Struct):
    """`answer` is the one that most people gave, and `answers` are all ten, as text."""

    question_id: int
    answer: str = msgspec.field(name="multiple_choice_answer")
    answers: tuple[Any, ...]
    image_id: Any = None

    def __post_init__(self) -> None:
        self.answers = tuple(str(one.get("answer") if isinstance(one, dict) else one) for one in self.answers)


class Asked(msgspec.Struct):
    question_id: int
    image_id: int
    text: str = msgspec.field(name="question")


_Parsed = TypeVar("_Parsed")


def files(folder: Path, kind: str, subset: str) -> list[archives.Member]:
    """Lists the files of `kind`, "questions" or "annotations", that are of `subset` or do not say what they are of."""
    named = [member for member in archives.members(folder, 2) if member.name.endswith(".json") and kind in member.name]
    if not (fitting := [member for member in named if subset_of(member) in (subset, "")]):
        example = "v2_OpenEnded_mscoco" if kind == "questions" else "v2_mscoco"
        raise NoSuchSubsetError(
            f"{folder}: has no {kind} for {subset}, such as {example}_{subset}_{kind}.json or its zip."
        )
    return fitting


def subset_of(member: archives.Member) -> str:
    """Returns the part of COCO that a file's name or header says that its images are in, or else empty text."""
    if named := re.search(r"(?:train|val|test|test-dev)20[0-9]{2}", member.name):
        return named[0]
    stated = (value for prefix, value in json_files.outline(member).items() if prefix.endswith("data_subtype"))
    return next((value.strip() for value in stated if isinstance(value, str)), "")


def questions(member: archives.Member) -> Iterator[Asked]:
    return _entries(member, "questions", Asked)


def annotations(member: archives.Member) -> Iterator[Annotation]:
    return _entries(member, "annotations", Annotation)


def _entries(member: archives.Member, section: str, kind: type[_Parsed]) -> Iterator[_Parsed]:
    index = -1
    for index, entry in enumerate(json_files.items(member, f"{section}.item")):
        yield json_files.convert(entry, kind, member, f"{section}[{index}]")
    if index < 0:
        raise TfcountError(f'{member}: not a VQA file (it has no "{section}" list, or an empty one).')
