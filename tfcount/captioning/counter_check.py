"""Has the counter check a caption: absent things go, and numbers are put right or filled in."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tfcount.images.photograph import Photograph
from tfcount.results import CountResult
from tfcount.text import coco_words
from tfcount.text.coco_words import Mention
from tfcount.text.noun_forms import CountableNouns
from tfcount.text.vocabulary import UNKNOWN, Vocabulary

# On the counter's confidence and scores. docs/results/captioner.md says how they were chosen.
ABSENT_ABOVE, EXACT_ABOVE, OUTLINED_ABOVE = 0.5, 0.5, 0.5
# It often misses what is no COCO class, such as a building or teeth. To doubt a mere name costs nothing.
OTHER_ABSENT_ABOVE = 0.9

_SEARCHES = 3
_WIDEST = 2  # "About" needs a range that ends within this many times its start.
_NUMBER_WORDS = {1: "a"} | {number: word for word, number in coco_words.NUMBERS.items() if number <= 5}

Row = dict[str, Any]  # One image's `CaptionOutputs`, as arrays
Verifier = Callable[[Photograph, str], CountResult]  # A counter, which takes a photograph and a noun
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


class Check:
    """Checks the captions of one photograph, about which `verify` asks the counter."""

    def __init__(self, verify: Verify, vocabulary: Vocabulary, nouns: CountableNouns) -> None:
        self._verify, self._vocabulary, self._nouns = verify, vocabulary, nouns

    def corrected(self, first: Row, search: Callable[[np.ndarray], Row]) -> tuple[Row, list[Objection]]:
        """Returns the first caption with the fewest objections, and the objections that it no longer has.

        One that keeps an objection is unsure. `search` takes the id of the word that is to get each word's probability.
        """
        redirects = np.arange(len(self._vocabulary), dtype=np.int32)
        best = row = first
        original = fewest = latest = self._objections(first)
        for _ in range(_SEARCHES):
            if not latest or row.get("is_named"):
                break
            for objection in latest:
                for word, instead in self._redirects(objection).items():
                    source, target = self._vocabulary.encode([word, instead])
                    redirects[source] = UNKNOWN if source == UNKNOWN else target
            latest = self._objections(row := search(redirects))
            if len(latest) < len(fewest) and self._unchecked_numbers(row) <= self._unchecked_numbers(first):
                best, fewest = row, latest
        answered = [own for own in original if str(own) not in map(str, fewest)]
        if fewest:
            return best | {"unsure": True}, answered
        return self._with_number(best, answered) if best.get("is_named") and not best["unsure"] else (best, answered)

    def boxes_by_place(self, words: Sequence[str]) -> dict[int, list[list[float]]]:
        """Returns the boxes that the counter is sure of, for each word that is part of a thing's name."""
        found = dict[int, list[list[float]]]()
        for own in self._nouns.mentions(words):
            counted = self._verify(" ".join(words[own.start : own.end]))
            boxes = [box for box, score in zip(counted.boxes, counted.scores, strict=True) if score > OUTLINED_ABOVE]
            found |= dict.fromkeys(range(own.start, own.end), boxes)
        return found

    def _objections(self, row: Row) -> list[Objection]:
        found, words = [], words_of(row)
        for mention in self._nouns.mentions(words):
            if row.get("is_named") and mention.start > 1:  # A setting, such as a table, is mostly hidden.
                break
            name = " ".join(words[mention.start : mention.end])
            counted, low = self._verify(name), self._verify(name).low or 0
            answers = map(self._verify, (name, mention.thing))
            least = ABSENT_ABOVE if row.get("is_named") or name in coco_words.classes_by_name() else OTHER_ABSENT_ABOVE
            if all(not own.count and (own.confidence or 0) > least for own in answers):
                found.append(Objection(mention, name, 0))
            elif mention.number and counted.count not in (0, mention.number):
                is_exact = (counted.confidence or 0) > EXACT_ABOVE
                if is_exact or low > mention.number:
                    said = f"{_word_for(mention.number)} {name}"
                    found.append(Objection(mention, said, counted.count if is_exact else low, is_exact))
        return found

    def _with_number(self, row: Row, answered: list[Objection]) -> tuple[Row, list[Objection]]:
        """Makes "some coins" into "18 coins", or "about 18 coins", unless the counter's range is too wide for that."""
        words = words_of(row)
        mention = next((own for own in self._nouns.mentions(words) if own.start == 1), None)
        if not mention:
            return row, answered
        counted = self._verify(name := " ".join(words[1 : mention.end]))
        is_exact, low = (counted.confidence or 0) > EXACT_ABOVE, counted.low or 0
        if counted.count < 2 or counted.capped or not (is_exact or (low > 1 and (counted.high or 0) <= _WIDEST * low)):
            return row, answered
        number = [str(counted.count)] if is_exact else ["about", str(counted.count)]
        objection = Objection(mention, f"{words[0]} {name}", counted.count)
        words = number + self._nouns.plurals.get(name, name).split() + words[mention.end :]
        sources = np.maximum(np.arange(row["num_words"] - len(words), row["num_words"]), 0)
        changed = {key: row[key][sources] for key in ("boxes", "weights", "attention")}
        changed |= {"words": [word.encode() for word in words], "num_words": len(words)}
        return row | changed, [*answered, objection]

    def _unchecked_numbers(self, row: Row) -> set[str]:
        """A redirect changes a number word everywhere, so also in "two pieces", of which the counter was not asked."""
        words = words_of(row)
        of_things = [_word_for(own.number) for own in self._nouns.mentions(words) if own.number]
        return {word for word in coco_words.NUMBERS if words.count(word) > of_things.count(word)}

    def _redirects(self, objection: Objection) -> dict[str, str]:
        """Maps words to those that take their place. "" is in no vocabulary, and so rules a word out."""
        if objection.count and objection.mention.number:
            instead = _NUMBER_WORDS.get(objection.count, "") if objection.is_exact else ""
            return {_word_for(objection.mention.number): instead}
        names, (first, _, last) = self._nouns.names_of(objection.mention.thing), objection.said.rpartition(" ")
        return dict.fromkeys(names if last in names else {*names, first}, "")  # "hot", and not "dog"


def words_of(row: Row) -> list[str]:
    return [word.decode() for word in row["words"][: row["num_words"]]]


def _word_for(number: int) -> str:
    return next(word for word, own in coco_words.NUMBERS.items() if own == number)
