"""What makes a question, and its answer, one of HowMany-QA's (Trott et al., section 3.1). Imports no TensorFlow."""

import re

PHRASES = ("how many", "number of", "amount of", "count of")

_WORDS = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen twenty""".split()
_NUMBERS = {word: value for value, word in enumerate(_WORDS)} | {"none": 0}
_NUMBER = f"[0-9]+|{'|'.join(_NUMBERS)}"
_ONE_NUMBER = re.compile(rf"(?:(?:there|are|is|there's|i|can|see|just|only|exactly) )*({_NUMBER})((?: [a-z']+)*)")
_HEDGES = "or|to|plus|least|most|more|maybe|ish|something|odd|half|dozens?|hundreds?|thousands?|millions?|o'clock"
_VAGUE = re.compile(rf"\b(?:{_NUMBER}|{_HEDGES}|(?:thir|for|fif|six|seven|eigh|nine)ty)\b")


def asks_for_a_count(question: str) -> bool:
    """To the letter, as the authors' ids show: they leave out "How  many" with two spaces."""
    lowered = question.lower()
    return any(phrase in lowered for phrase in PHRASES) and "number of the" not in lowered


def has_phrase(question: str) -> bool:
    return any(phrase in " ".join(question.lower().split()) for phrase in PHRASES)


def count_in(answer: str) -> int | None:
    """The count in a free answer such as "Two." or "There are 4 chairs.", or None if it is not one exact number."""
    found = _ONE_NUMBER.fullmatch(" ".join(answer.lower().split()).rstrip(".! "))
    if not found or _VAGUE.search(found[2]):
        return None
    return _NUMBERS[found[1]] if found[1] in _NUMBERS else int(found[1][:9])
