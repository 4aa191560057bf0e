"""Groups labelled questions by class, and picks a tile grid for each."""

import collections
import dataclasses
import hashlib
import logging
import math
from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf

from tfcount.counting.data import question_records
from tfcount.counting.tiled import lesson_index
from tfcount.errors import TfcountError
from tfcount.formats.examples import Question
from tfcount.records.record_folder import RecordFolder
from tfcount.text import whole_question
from tfcount.training import hold_out
from tfcount.wording import quantity

LEAST_PHOTOGRAPHS, MOST_LESSONS = 3, 20
_MOST_IN_A_TILE = 45
_LEAST_SIDE = 0.1  # Of an object, as a share of a tile's. That is about two patches.
_LEAST_PIXELS, _MOST_ZOOM = 96, 5

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Labelled:
    """`place` is the number of its record folder, and that of its record in the folder."""

    place: tuple[int, int]
    size: tuple[int, ...]
    question: Question
    digest: str  # Of its features, which copies of one photograph share


@dataclasses.dataclass(frozen=True)
class ClassExamples:
    """The photographs that one lesson learns from. `reading` is that of its first question."""

    key: str
    subject: str
    reading: str
    examples: list[Labelled]

    @property
    def photographs(self) -> list[str]:
        """Made scenes go by the photograph that they were made from."""
        return sorted({_photograph(example) for example in self.examples}, key=hold_out.split_hash)

    @property
    def digests(self) -> list[str]:
        return [example.digest for example in self.examples]

    def folds(self, number: int) -> np.ndarray:
        turn = {name: at for at, name in enumerate(self.photographs)}
        return np.array([turn[_photograph(example)] % number for example in self.examples], np.int32)

    def zoom(self) -> int:
        """Enough tiles that a tile holds no more objects than it has patches for, and those not too small."""
        questions = [example.question for example in self.examples]
        for_number = math.sqrt(np.quantile([question.count for question in questions], 0.9) / _MOST_IN_A_TILE)
        sides = [math.sqrt((x1 - x0) * (y1 - y0)) for question in questions for x0, y0, x1, y1 in question.boxes or ()]
        for_size = _LEAST_SIDE / max(float(np.median(sides)), 1e-3) if sides else 0
        most = min(_MOST_ZOOM, min(min(example.size) for example in self.examples) // _LEAST_PIXELS)
        return max(1, min(math.ceil(max(for_number, for_size)), most))


def _digest(features: np.ndarray) -> str:
    return hashlib.sha256(features.tobytes()).hexdigest()[:16]


def _photograph(example: Labelled) -> str:
    return example.question.image.partition(hold_out.MADE_FROM)[0]


def by_class(folders: Sequence[RecordFolder], warn: bool = True) -> list[ClassExamples]:
    """Raises `TfcountError` if there is nothing to learn, or too much."""
    say = _log.warning if warn else _log.debug
    examples = [
        Labelled((number, at), record.regions.size or (1, 1), question, _digest(record.regions.features))
        for number, folder in enumerate(folders)
        for at, record in enumerate(question_records.read(folder))
        for question in record.questions
    ]
    texts = list(dict.fromkeys(example.question.text for example in examples))
    parts = whole_question.parse_all(texts)
    readings = tf.constant(parts["reading"], tf.string)
    columns = (texts, parts["subject"], parts["reading"], lesson_index.keys(readings)[0].numpy())
    found, by_text = dict[bytes, ClassExamples](), dict[str, ClassExamples]()
    for text, subject, reading, key, place in zip(*columns, whole_question.fields(readings).place.numpy(), strict=True):
        if reading and not place and whole_question.BETWEEN_KINDS not in reading:
            by_text[text] = found.setdefault(key, ClassExamples(key.decode(), subject, reading, []))
    firsts, copies = dict[tuple[str, str], Labelled](), dict[str, str]()
    for example in examples:
        if group := by_text.get(example.question.text):
            first = firsts.setdefault((group.key, example.digest), example)
            if first.place == example.place:
                group.examples.append(example)
            else:  # A copy in another fold would be counted by a lesson that knows it.
                _check_same(first.question, example.question)
                copies[example.question.image] = first.question.image
    if copies:
        say(
            "Left out %s of another photograph, such as %s of %s.",
            quantity(len(copies), "copy", "copies"),
            *min(copies.items()),
        )
    if left_out := [text for text in texts if text not in by_text]:
        what = (
            f'{quantity(len(left_out), "question")} with a list, a place or nothing to count, such as "{left_out[0]}"'
        )
        if not found:
            raise TfcountError(f"There is nothing to learn from {what}. Ask about one kind of thing at a time.")
        say("Left out %s.", what)
    for text, ignored in zip(texts, parts["ignored"], strict=True):
        if ignored and text in by_text:
            say('In "%s", "%s" is not read. Put it before the noun, as in "ripe tomatoes".', text, ignored)
    return _teachable(list(found.values()), say)


def _teachable(found: Sequence[ClassExamples], say: Callable[..., None]) -> list[ClassExamples]:
    kept = [t for t in found if len(t.photographs) >= LEAST_PHOTOGRAPHS and any(e.question.count for e in t.examples)]
    rule = f"A subject needs at least {LEAST_PHOTOGRAPHS} photographs, and one that shows it."
    if not kept:
        most = max(found, key=lambda group: len(group.photographs), default=None)
        had = f' "{most.subject}" has {quantity(len(most.photographs), "photograph")}.' if most else ""
        raise TfcountError(f"There is nothing to learn. {rule}{had} 10 to 30 are better.")
    if len(kept) > MOST_LESSONS:
        raise TfcountError(
            f"The labels have {len(kept)} subjects, and the limit is {MOST_LESSONS} at a time. "
            "For more, see docs/guides/train-a-counter.md."
        )
    if few := [group.subject for group in found if group not in kept]:
        say('Left out %s, such as "%s". %s', quantity(len(few), "subject"), few[0], rule)
    for group in kept:
        _check_distinct(group)
    return kept


def _check_same(first: Question, copy: Question) -> None:
    if first.count != copy.count:
        raise TfcountError(
            f'{first.image} and {copy.image} are the same photograph, but their counts for "{first.text}" are '
            f"{first.count} and {copy.count}. Correct one, or leave it out."
        )


def _check_distinct(group: ClassExamples) -> None:
    by_place = collections.defaultdict(list)
    for example in group.examples:
        by_place[example.place].append(example.question)
    for first, *others in by_place.values():
        if other := next((q for q in others if q.count != first.count and q.text != first.text), None):
            raise TfcountError(
                f'{first.image}: "{first.text}" and "{other.text}" are read as the same question, but their counts are '
                f'{first.count} and {other.count}. If they differ, end each in its noun, as in "masked faces".'
            )
