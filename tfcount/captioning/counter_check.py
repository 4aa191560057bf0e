"""Searches again for a caption when the counter is sure that it names an absent thing, or gives a wrong number."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tfcount.results import CountResult
from tfcount.text import coco_words
from tfcount.text.coco_words import Mention
from tfcount.text.vocabulary import UNKNOWN, Vocabulary

# On the counter's confidence and scores. docs/results/captioner.md says how they were chosen.
ABSENT_ABOVE, EXACT_ABOVE, OUTLINED_ABOVE = 0.5, 0.5, 0.5

_SEARCHES = 3
_NUMBER_WORDS = {1: "a"} | {number: word for word, number in coco_words.NUMBERS.items() if number <= 5}

Row = dict[str, Any]  # One image's `CaptionOutputs`, as arrays
Verifier = Callable[[np.ndarray, str], CountResult]  # A counter, which takes a photograph and a noun
Verify = Callable[[str], CountResult]  # The same for one photograph


@dataclasses.dataclass(frozen=True)
class Objection:
    """The caption says `said` of `mention`, and the counter is sure that there are `count`, or at least that many."""

    mention: Mention
    said: str
    count: int
    is_exact: bool = True

    def __str__(self) -> str:
        return f'"{self.said}": the counter found {"" if self.is_exact else "at least "}{self.count or "none"}'


def checked(
    first: Row, search: Callable[[np.ndarray], Row], vocabulary: Vocabulary, verify: Verify
) -> tuple[Row, list[Objection]]:
    """Returns the first caption with the fewest objections, and the objections that it no longer has.

    `search` takes the id of the word that is to get each word's probability.
    """
    redirects = np.arange(len(vocabulary), dtype=np.int32)
    best = first
    original = fewest = latest = objections(words_of(first), verify)
    for _ in range(_SEARCHES):
        if not latest:
            break
        for objection in latest:
            for word, instead in _redirects(objection).items():
                source, target = vocabulary.encode([word, instead])
                redirects[source] = UNKNOWN if source == UNKNOWN else target
        latest = objections(words_of(row := search(redirects)), verify)
        if len(latest) < len(fewest) and _unchecked_numbers(row) <= _unchecked_numbers(first):
            best, fewest = row, latest
    return best, [own for own in original if str(own) not in map(str, fewest)]


def objections(words: Sequence[str], verify: Verify) -> list[Objection]:
    found = []
    for mention in coco_words.mentions(words):
        name = " ".join(words[mention.start : mention.end])
        counted, low = verify(name), verify(name).low or 0
        if all(not own.count and (own.confidence or 0) > ABSENT_ABOVE for own in (counted, verify(mention.thing))):
            found.append(Objection(mention, name, 0))
        elif mention.number and counted.count not in (0, mention.number):
            is_exact = (counted.confidence or 0) > EXACT_ABOVE
            if is_exact or low > mention.number:
                said = f"{_word_for(mention.number)} {name}"
                found.append(Objection(mention, said, counted.count if is_exact else low, is_exact))
    return found


def boxes_by_place(words: Sequence[str], verify: Verify) -> dict[int, list[list[float]]]:
    """Returns the boxes that the counter is sure of, for each word that is part of a thing's name."""
    found = dict[int, list[list[float]]]()
    for own in coco_words.mentions(words):
        counted = verify(" ".join(words[own.start : own.end]))
        boxes = [box for box, score in zip(counted.boxes, counted.scores, strict=True) if score > OUTLINED_ABOVE]
        found |= dict.fromkeys(range(own.start, own.end), boxes)
    return found


def words_of(row: Row) -> list[str]:
    return [word.decode() for word in row["words"][: row["num_words"]]]


def _unchecked_numbers(row: Row) -> set[str]:
    """A redirect changes a number word everywhere, so also in "two trees", of which the counter was not asked."""
    words = words_of(row)
    of_things = [_word_for(own.number) for own in coco_words.mentions(words) if own.number]
    return {word for word in coco_words.NUMBERS if words.count(word) > of_things.count(word)}


def _redirects(objection: Objection) -> dict[str, str]:
    """Maps words to those that take their place. "" is in no vocabulary, and so rules a word out."""
    if objection.count and objection.mention.number:
        return {
            _word_for(objection.mention.number): _NUMBER_WORDS.get(objection.count, "") if objection.is_exact else ""
        }
    names = {name for name, thing in coco_words.classes_by_name().items() if thing == objection.mention.thing}
    first, _, last = objection.said.rpartition(" ")
    return dict.fromkeys(names if last in names else {*names, first}, "")  # "hot", and not "dog"


def _word_for(number: int) -> str:
    return next(word for word, own in coco_words.NUMBERS.items() if own == number)
