"""Reads questions as a counter does. That needs its config alone, so a bad one is refused before any loading."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import tensorflow as tf

from tfcount.counting.config import CounterConfig
from tfcount.graphs import graph
from tfcount.text import question_words, subject, whole_question
from tfcount.types import ParsedQuestions, Tensor


def parse(config: CounterConfig, questions: Tensor) -> ParsedQuestions:
    if not config.needs_subject:
        return question_words.parse(questions, config["max_words"])
    return (whole_question if config.is_tiled else subject).parse(questions)


def understand(config: CounterConfig, question: str) -> Mapping[str, str]:
    """Parses one question. Raises `QuestionError` if it asks for no count."""
    if config.is_tiled:
        return whole_question.understand(question)
    if not config.needs_subject:
        return subject.parse_one(_words_parser(config["max_words"]), question)
    found, ignored = subject.understand(question)
    return {"subject": found, "ignored": ignored, "reading": found}


@functools.cache
def _words_parser(max_words: int) -> Callable[..., Any]:
    return graph(lambda questions: question_words.parse(questions, max_words), [tf.TensorSpec([None], tf.string)])
