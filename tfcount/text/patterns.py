"""Regular expressions on tensors of words, each of which has one space in front."""

import tensorflow as tf

from tfcount.types import Tensor


def matches(text: Tensor, pattern: str) -> Tensor:
    return tf.strings.regex_full_match(text, pattern)


def replace(text: Tensor, pattern: str, replacement: str) -> Tensor:
    return tf.strings.regex_replace(text, pattern, replacement)


def take_out(text: Tensor, before: str, wanted: str, after: str) -> tuple[Tensor, Tensor]:
    """Where `text` is the three patterns in a row, returns the wanted part and the others. Elsewhere that is ""."""
    pattern = f"^({before})({wanted})({after})$"
    return tf.where(matches(text, pattern), replace(text, pattern, r"\2"), ""), replace(text, pattern, r"\1\3")


def has_words(text: Tensor) -> Tensor:
    return matches(text, r".*[\p{L}\p{N}].*")


def tidy(words: Tensor) -> Tensor:
    return tf.strings.strip(replace(words, "[_ ]+", " "))
