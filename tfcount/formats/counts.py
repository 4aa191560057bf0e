"""Reads a true count, in digits or in English words."""

import decimal
import re

from tfcount.text import how_many

_TENS = {word: 10 * n for n, word in enumerate("twenty thirty forty fifty sixty seventy eighty ninety".split(), 2)}


def parse(text: str) -> int | None:
    """None unless the text is one whole number, such as "3", "3.0", "3e+00" or "three", and nothing else."""
    text = text.strip().lower()
    # Three zeros are refused: "1.000" is a thousand in much of the world.
    if digits := re.fullmatch(r"([0-9]{1,7})(?:[.,](?:00?|0{4,}))?", text):
        return int(digits[1])
    if re.fullmatch(r"[0-9](\.[0-9]{1,20})?e\+?[0-9]{1,2}", text):
        number = decimal.Decimal(text)
        return int(number) if number == int(number) else None
    return _in_words(re.split(r"[\s-]", text))


def _in_words(words: list[str]) -> int | None:
    match words:
        case [word] if word.isalpha() and word != "none":  # "None" is how Python writes a missing value.
            return _TENS.get(word) or how_many.count_in(word)
        case [tens, word] if tens in _TENS and (units := _in_words([word])) and units < 10:
            return _TENS[tens] + units
    return None
