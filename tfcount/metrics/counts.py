"""How close counts are to the truth. A prediction of None is a question that got no answer."""

import math
import re
from collections.abc import Sequence

_NUMBER_WORDS = {
    word: str(value) for value, word in enumerate("zero one two three four five six seven eight nine ten".split())
}
_NUMBER_WORDS["none"] = "0"
_ARTICLES = ("a", "an", "the")
_PUNCTUATION = r""";/[]"{}()=+\_-><@`,?!"""


def accuracy(predicted: Sequence[int | None], true: Sequence[int]) -> float:
    """Exact matches, in percent. No answer is wrong."""
    return 100 * sum(guess == count for guess, count in zip(predicted, true, strict=True)) / len(true)


def rmse(predicted: Sequence[int | None], true: Sequence[int]) -> float:
    """The root of the mean squared error. No answer is taken as 0."""
    return math.sqrt(sum(((guess or 0) - count) ** 2 for guess, count in zip(predicted, true, strict=True)) / len(true))


def vqa_accuracy(predicted: int | None, answers: Sequence[str]) -> float:
    """The VQA score of one count, in percent: `min(agreeing / 3, 1)`, averaged over leaving out each human answer."""
    answers = [" ".join(answer.split()) for answer in answers]
    if len(set(answers)) > 1:  # The official evaluator does not normalise answers that all agree.
        answers = [_normalise(answer) for answer in answers]
    agrees = [predicted is not None and answer == str(predicted) for answer in answers]
    return 100 * sum(min((sum(agrees) - left_out) / 3, 1) for left_out in agrees) / len(answers)


def _normalise(answer: str) -> str:
    """The part of the official evaluator's normalisation that can turn an answer into a number."""
    text = answer
    for mark in _PUNCTUATION:
        is_dropped = f"{mark} " in answer or f" {mark}" in answer or re.search(r"\d,\d", answer)
        text = text.replace(mark, "" if is_dropped else " ")
    words = re.sub(r"\.(?!\d)", "", text).lower().split()
    return " ".join(_NUMBER_WORDS.get(word, word) for word in words if word not in _ARTICLES)
