"""Makes the records and the word vectors. Each job goes on from where it was interrupted, or returns if it is done."""

import collections
from collections.abc import Mapping, Sequence
from pathlib import Path

import tfcount
from benchmarks.papers import running
from benchmarks.papers.counting_paper import design
from tfcount.formats.questions import read_questions
from tfcount.formats.tables.table_file import read_rows

_PHRASES = "phrases_train.jsonl"


def training_parts(labels: Path, most: int) -> dict[str, list[str]]:
    """The photographs with the most questions, and then with the most phrases, give the most for their encoding."""
    questions = collections.Counter(
        q.image for q in read_questions(running.label_file(labels, "questions_train.jsonl"))
    )
    phrases = _phrases_by_image(labels)
    ranked = sorted(questions, key=lambda image: (-questions[image], -phrases[image], image))[:most]
    starts = range(0, len(ranked), design.PART)
    return {f"train_{number}": ranked[start : start + design.PART] for number, start in enumerate(starts)}


def _phrases_by_image(labels: Path) -> collections.Counter[str]:
    return collections.Counter(row.image() for row in read_rows(running.label_file(labels, _PHRASES), ("image",)))


def prepare(part: str, chosen: Sequence[str], labels: Path, images: Path, work: Path, overrides: Mapping) -> str:
    """The backbone sees each photograph once. The proposals are then chosen among its patches."""
    given = {"questions": running.label_file(labels, f"questions_{part.partition('_')[0]}.jsonl")}
    given |= {"split": running.write_list(work / "lists" / f"{part}.txt", chosen)} if chosen else {}
    patches, config = work / "patches" / part, design.load("counter_heads", overrides)
    tfcount.prepare("questions", config=config, images=images, output=patches, precision=design.PRECISION, **given)
    if _phrases_by_image(labels).keys() & chosen:
        given["region_descriptions"] = running.label_file(labels, _PHRASES)
    config = design.load("howmany_irlc", design.PROPOSALS | overrides)
    done = tfcount.prepare("questions", config=config, features=patches, output=work / "proposals" / part, **given)
    return f"Prepared {part}: {done.num_labels} questions about {done.num_images} photographs."


def write_vectors(path: Path, folders: Sequence[Path]) -> str:
    from tools import owlvit_word_vectors

    if path.exists():
        return f"Took the word vectors in {path}."
    return owlvit_word_vectors.write(path, folders, design.VECTOR_WIDTH)
