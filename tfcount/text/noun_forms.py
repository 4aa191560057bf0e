"""A captioner's nouns, listed as "a coin|coins", or as "rice" for a noun that has one form."""

from collections.abc import Sequence

from tfcount.text import coco_words
from tfcount.text.coco_words import Mention

_LONGEST_NAME = 3


def forms_of(entry: str) -> tuple[str, str]:
    """Returns the phrase for one, and the plural."""
    one, _, many = entry.partition("|")
    return (one, many) if many else (f"some {one}", one)


def without_article(phrase: str) -> str:
    article, _, rest = phrase.partition(" ")
    return rest if article in ("a", "an", "some") else phrase


class CountableNouns:
    """Finds the things in a caption that can be counted: COCO's classes, and those of `names` that have a plural.

    The `others` are not counted. They show that the noun before them only describes, as in "a baseball game".
    """

    def __init__(self, names: Sequence[str] = (), others: Sequence[str] = ()) -> None:
        pairs = [(without_article(one), many) for one, many in map(forms_of, (*names, *others))]
        self._words = {form for pair in pairs for form in pair}
        self._things = {form: one for one, many in pairs[: len(names)] if one != many for form in (one, many)}
        self.plurals = dict(pairs)
        self._things |= {name: thing for name, thing in coco_words.classes_by_name().items() if thing}

    def names_of(self, thing: str) -> set[str]:
        return {name for name, own in self._things.items() if own == thing}

    def mentions(self, words: Sequence[str]) -> list[Mention]:
        """The longer name wins, so "a golf ball" is no mention of COCO's sports ball."""
        of_coco, found, start = {own.start: own for own in coco_words.mentions(words)}, [], 0
        while start < len(words):
            ends = range(min(start + _LONGEST_NAME, len(words)), start, -1)
            end = next((end for end in ends if " ".join(words[start:end]) in self._words), start + 1)
            name, following = " ".join(words[start:end]), " ".join(words[end : end + 1])
            if start in of_coco and of_coco[start].end >= end:
                found.append(of_coco[start])
                end = of_coco[start].end
            elif name in self._things and name not in coco_words.classes_by_name() and following not in self._words:
                found.append(Mention(self._things[name], start, end, coco_words.number_before(words, start, end)))
            start = end
        return found
