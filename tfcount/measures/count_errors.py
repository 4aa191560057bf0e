"""How close counts are to the truth. A prediction of None is a question that got no answer."""

import math
from collections.abc import Sequence


def accuracy(predicted: Sequence[int | None], true: Sequence[int]) -> float:
    """Exact matches, in percent. No answer is wrong."""
    return 100 * sum(guess == count for guess, count in zip(predicted, true, strict=True)) / len(true)


def rmse(predicted: Sequence[int | None], true: Sequence[int]) -> float:
    """The root of the mean squared error. No answer is taken as 0."""
    return math.sqrt(sum(((guess or 0) - count) ** 2 for guess, count in zip(predicted, true, strict=True)) / len(true))
