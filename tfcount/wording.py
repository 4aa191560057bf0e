"""English for messages."""

import difflib
from collections.abc import Iterable, Mapping


def quantity(number: int, noun: str, plural: str = "") -> str:
    """Returns a phrase such as "1 image" or "2 images"."""
    return f"{number} {noun if number == 1 else plural or noun + 's'}"


def suggestion(word: str, choices: Iterable[str]) -> str:
    """Returns a sentence that offers the closest of `choices`, or "" if none is close."""
    close = difflib.get_close_matches(word, list(choices), n=1)
    return f" Did you mean {close[0]}?" if close else ""


def describe_figures(figures: Mapping[str, float]) -> str:
    return ", ".join(f"{name} {value:.{2 if abs(value) >= 2 else 3}f}" for name, value in figures.items())
