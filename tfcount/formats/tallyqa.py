"""Reads TallyQA (Acharya, Kafle and Kanan 2019)."""

from pathlib import Path

from tfcount.errors import TfcountError
from tfcount.formats import questions
from tfcount.formats.examples import Question, Skipped, Tally
from tfcount.formats.tables import json_rows
from tfcount.io import archives, json_files

_FILES = {"train": "train.json", "test": "test.json", "simple": "test.json", "complex": "test.json"}


def read(path: Path, split: str | None = None) -> tuple[list[Question], list[Skipped]]:
    """`path` is one of its files, or the zip or folder with both. "simple" and "complex" are the halves of "test".

    Images go by the `image` path, since the ids of Visual Genome's carry an offset.
    """
    if split not in (None, *_FILES):
        raise TfcountError(f"--split={split}: TallyQA's splits are {', '.join(_FILES)}.")
    found = archives.members(path, 2)
    if len(found) != 1 and not (found := [member for member in found if member.name == _FILES.get(split or "")]):
        raise TfcountError(f"{path}: name one of TallyQA's files, or its zip and a --split: {', '.join(_FILES)}.")
    kept, skipped = [], Tally()
    for number, entry in enumerate(json_files.convert(json_files.read(found[0]), list, found[0]), 1):
        row = json_rows.from_object(f"{found[0]}, entry {number}", entry)
        try:
            question = questions.from_row(row)
        except ValueError as error:
            skipped.add("malformed row", f"{row.where}: {error}")
            continue
        if split in ("simple", "complex") and row.fields.get("issimple") != (split == "simple"):
            skipped.add(f"not marked as {split}", f'{row.where}: "{question.text}"')
        else:
            kept.append(question)
    return kept, skipped.entries()
