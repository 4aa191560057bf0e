"""VQA accuracy (Antol et al. 2015), as the official evaluator computes it."""

import re
from collections.abc import Sequence

NUM_ANSWERS = 10

_NUMBERS = {
    word: str(value) for value, word in enumerate("zero one two three four five six seven eight nine ten".split())
}
_ARTICLES = ("a", "an", "the")
_PUNCTUATION = r""";/[]"{}()=+\_-><@`,?!"""
# The words that take each ending. One that is another word without its apostrophe, as "we'll" is, is left.
_CONTRACTED = {
    "n't": "ai are ca could did does do had has have is might must need ought sha should was were wo would",
    "'ve": "could might must not should they we what where who would you",
    "'d": "he how it someone something there they where who you",
    "'ll": "how it somebody someone something they what who why you",
    "'s": "he how somebody someone that there what when where who why",
    "'re": "there they what why you",
    "n't've": "could had might should would",
    "'d've": "he it she somebody someone something there they we who you",
    "": "ma'am o'clock 'twas y'all y'all'll y'all'd've 'ow's'at",
}
_SPELLINGS = _NUMBERS | {"none": "0"}
_SPELLINGS |= {
    word[:place] + word[place + 1 :]: word
    for word in (stem + ending for ending, stems in _CONTRACTED.items() for stem in stems.split())
    for place, letter in enumerate(word)
    if letter == "'"
}


def accuracy(predicted: str, answers: Sequence[str]) -> float:
    """In percent: `min(agreeing / 3, 1)`, averaged over leaving out each human answer."""
    predicted, *answers = (re.sub("[\n\t]", " ", text).strip() for text in (predicted, *answers))
    if len(set(answers)) > 1:  # The official evaluator normalises nothing where all the answers agree.
        predicted, *answers = map(normalise, (predicted, *answers))
    agrees = [answer == predicted for answer in answers]
    return 100 * sum(min((sum(agrees) - left_out) / 3, 1) for left_out in agrees) / len(answers)


def normalise(answer: str) -> str:
    """Lower case, without punctuation or articles, with digits for small numbers, and with apostrophes put back."""
    text = answer
    for mark in _PUNCTUATION:
        is_dropped = f"{mark} " in answer or f" {mark}" in answer or re.search(r"\d,\d", answer)
        text = text.replace(mark, "" if is_dropped else " ")
    words = re.sub(r"\.(?!\d)", "", text).lower().split()
    return " ".join(_SPELLINGS.get(word, word) for word in words if word not in _ARTICLES)
