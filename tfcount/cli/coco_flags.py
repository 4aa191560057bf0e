"""Handles the flags with which `count` and `caption` write a COCO result file."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path

from absl import flags

from tfcount import startup
from tfcount.errors import QuestionError, UsageError
from tfcount.formats.coco_results import Detections
from tfcount.formats.questions import Request


def define_annotations(flag_values: flags.FlagValues) -> None:
    text = "A COCO annotations file, whose ids the results in --output=FILE.json take. Default: COCO's own ids."
    flags.DEFINE_string("annotations", None, text, flag_values=flag_values)


def are_wanted(table: Path | None, annotations: Path | None) -> bool:
    is_coco = table is not None and table.suffix.lower() == ".json"
    if annotations and not is_coco:
        raise UsageError("--annotations gives the ids for COCO results, so it needs --output=FILE.json.")
    return is_coco


def detections(
    requests: Sequence[Request],
    annotations: Path | None,
    size_of: Callable[[str], Sequence[int]],
    reads_lists: Callable[[], bool],
) -> Detections:
    from tfcount.counting.box_questions import question_about  # Slow to import

    return Detections(
        requests,
        annotations,
        size_of,
        _subject_of,
        question_about,
        functools.partial(_kinds_in, reads_lists),
    )


def _kinds_in(reads_lists: Callable[[], bool], question: str) -> list[str]:
    from tfcount.text import whole_question

    kinds = whole_question.parse_all([question])["subject"][0].split(whole_question.BETWEEN_SUBJECTS)
    return kinds if len(kinds) > 1 and reads_lists() else []


def _subject_of(question: str) -> str:
    startup.import_tensorflow()  # Not sooner, so that an image without an id is refused at once.
    from tfcount.text import subject

    try:
        return subject.understand(question)[0]
    except QuestionError:
        return ""
