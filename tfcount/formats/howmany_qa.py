"""Puts HowMany-QA (Trott et al., section 3.1) together from VQA 2.0 and Visual Genome."""

import logging
import zlib
from collections.abc import Iterator
from pathlib import Path

import msgspec

from tfcount.errors import TfcountError
from tfcount.formats import counts, visual_genome, vqa
from tfcount.formats.examples import Question, Skipped, Tally
from tfcount.formats.image_names import coco_name
from tfcount.io import archives, json_files
from tfcount.text.how_many import asks_for_a_count

SPLITS = ("train", "dev", "test")
VISUAL_GENOME = "visual_genome"

_MAX_COUNT = 20
_TEST_SHARE = 5000 / (5000 + 17714)

_log = logging.getLogger(__name__)


class _ListedIds(msgspec.Struct):
    vqa: set[int]
    visual_genome: set[int] = msgspec.field(default_factory=set)


def read(
    split: str, vqa_folder: Path, genome_folder: Path | None = None, ids_file: Path | None = None
) -> tuple[list[Question], list[Skipped]]:
    """Returns the split's questions: those that the authors' `ids_file` lists, or else those that the filter keeps."""
    if split not in SPLITS:
        raise TfcountError(f"--split={split}: HowMany-QA's splits are {', '.join(SPLITS)}.")
    ids, skipped = _read_ids(ids_file, split) if ids_file else None, Tally()
    if ids is None and split != "train":
        _log.warning(
            "Without the authors' ids, dev and test are not theirs, but a like division of VQA's validation set."
        )
    asked = _vqa_questions(vqa_folder, split, ids is not None)
    questions = list(_from_vqa(vqa_folder, asked, split, ids["vqa"] if ids else None, skipped))
    if genome_folder and split == "train":
        images = {question.image_id for question in asked.values()}
        questions += _from_genome(genome_folder, images, ids[VISUAL_GENOME] if ids else None, skipped)
    for source, missing in (ids or {}).items():
        if missing:
            cause = "not in the files" if genome_folder or source == "vqa" else "left out with Visual Genome"
            skipped.add(f"listed {source} question {cause}", f"{ids_file} lists {min(missing)}.", len(missing))
    return questions, skipped.entries()


def _read_ids(path: Path, split: str) -> dict[str, set[int]]:
    """Returns the ids by source, since some ids occur in both. The readers take out each id that they find."""
    found = [m for m in archives.members(path, 2) if m.name == "question_ids.json" or m == archives.Member(path)]
    content = next(json_files.items(found[0], ""), None) if found else None
    if not isinstance(content, dict) or split not in content:
        raise TfcountError(f'{path}: not HowMany-QA\'s question_ids.json or its zip (no ids for "{split}").')
    listed = content[split] if isinstance(content[split], dict) else {"vqa": content[split]}
    ids = json_files.convert(listed, _ListedIds, path, split)
    return {"vqa": ids.vqa, VISUAL_GENOME: ids.visual_genome}


def _subset_of(split: str) -> str:
    return vqa.TRAIN if split == "train" else vqa.VALIDATION


def _vqa_questions(folder: Path, split: str, has_ids: bool) -> dict[int, vqa.Asked]:
    """Without ids, a file that does not name its subset is taken as training data, so that no split shares it."""
    members = vqa.files(folder, "questions", _subset_of(split))
    usable = [member for member in members if has_ids or split == "train" or vqa.subset_of(member)]
    found = {asked.question_id: asked for member in usable for asked in vqa.questions(member)}
    if not found:
        raise vqa.NoSuchSubsetError(
            f"{folder}: none of its questions is marked as {vqa.VALIDATION}, which {split} comes from."
        )
    return found


def _from_vqa(
    folder: Path, asked: dict[int, vqa.Asked], split: str, ids: set[int] | None, skipped: Tally
) -> Iterator[Question]:
    unanswered = dict(asked)
    for member in vqa.files(folder, "annotations", _subset_of(split)):
        for annotation in vqa.annotations(member):
            where = f"VQA question {annotation.question_id}"
            if not (question := unanswered.pop(annotation.question_id, None)):
                cause = "repeated annotation" if annotation.question_id in asked else "annotation without a question"
                skipped.add(cause, f"{member}: {where}.")
                continue
            count = counts.in_digits(annotation.answer)
            cause = _why_not(question.question_id, question.text, count, ids)
            if not cause and ids is None and split not in ("train", _held_out_split(question.image_id)):
                cause = "in another split"
            if cause or count is None:
                skipped.add(cause, f'{where}: "{question.text}" "{annotation.answer}"')
            else:
                image = coco_name(_subset_of(split), question.image_id)
                yield Question(image, question.text, count, annotation.answers, question_id=question.question_id)
    if unanswered:
        skipped.add("question without an annotation", f"VQA question {min(unanswered)}.", len(unanswered))


def _from_genome(folder: Path, vqa_images: set[int], ids: set[int] | None, skipped: Tally) -> Iterator[Question]:
    images, seen = visual_genome.images(folder), set()
    for image_id, pair in visual_genome.question_answers(folder):
        coco_id, count = getattr(images.get(image_id), "coco_id", None), counts.in_sentence(pair.answer)
        cause = "repeated question" if pair.id in seen else _why_not(pair.id, pair.question, count, ids)
        if not cause and coco_id is None:
            cause = "image not in COCO"
        elif not cause and ids is None and coco_id not in vqa_images:
            cause = "image not in VQA's training set"
        seen.add(pair.id)
        if cause or count is None or coco_id is None:
            skipped.add(f"{cause}, in Visual Genome", f'question {pair.id}: "{pair.question}" "{pair.answer}"')
        else:
            image = coco_name(vqa.TRAIN, coco_id)
            yield Question(image, pair.question, count, question_id=f"{VISUAL_GENOME}:{pair.id}")


def _why_not(question_id: int, text: str, count: int | None, ids: set[int] | None) -> str:
    if ids is not None:
        if question_id not in ids:
            return "not listed for this split"
        ids.remove(question_id)
    elif not asks_for_a_count(text):
        return "not a counting question"
    return "" if count is not None and count <= _MAX_COUNT else f"answer not a count from 0 to {_MAX_COUNT}"


def _held_out_split(image_id: int) -> str:
    return "test" if zlib.crc32(str(image_id).encode()) / 2**32 < _TEST_SHARE else "dev"
