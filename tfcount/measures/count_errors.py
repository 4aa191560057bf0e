"""How close counts are to the truth. A prediction of None is a question that got no answer."""

import math
from collections.abc import Sequence


def accuracy(predicted: Sequence[int | None], true: Sequence[int]) -> float:
    """Exact matches, in percent. No answer is wrong."""
    return 100 * sum(guess == count for guess, count in zip(predicted, true, strict=True)) / len(true)


def rmse(predicted: Sequence[int | None], true: Sequence[int]) -> float:
    """The root of the mean squared error. No answer is taken as 0."""
    return math.sqrt(sum(((guess or 0) - count) ** 2 for guess, count in zip(predicted, true, strict=True)) / len(true))


def absolute_error(predicted: Sequence[int | None], true: Sequence[int]) -> float:
    """The mean of |counted - true|. No answer is taken as 0."""
    return sum(abs((guess or 0) - count) for guess, count in zip(predicted, true, strict=True)) / len(true)


def relative_error(predicted: Sequence[int | None], true: Sequence[int]) -> float | None:
    """The mean of |counted - true| / true, in percent, where there is something to count."""
    errors = [abs((guess or 0) - count) / count for guess, count in zip(predicted, true, strict=True) if count]
    return 100 * sum(errors) / len(errors) if errors else None
