"""Checks, before any features are computed, that a model could tell the labelled questions apart."""

import logging
from collections.abc import Sequence

import tensorflow as tf

from tfcount.errors import TfcountError
from tfcount.formats.examples import Question
from tfcount.text import subject, whole_question
from tfcount.wording import quantity

_log = logging.getLogger(__name__)


def check(questions: Sequence[Question], source: str, reads_qualifiers: bool = False) -> None:
    """Refuses classes that have no subject of their own. Of people's questions, a few never have one."""
    texts = list(dict.fromkeys(question.text for question in questions))
    found = (whole_question if reads_qualifiers else subject).parse(tf.constant(texts, tf.string))
    subjects, readings = (
        {text: own.decode() for text, own in zip(texts, found[part].numpy(), strict=True)}
        for part in ("subject", "reading")
    )
    owners: dict[str, str] = {}
    for text in dict.fromkeys(question.text for question in questions if question.boxes is not None):
        if not subjects[text]:
            problem = f'"{text}" names nothing to count'
        elif (owner := owners.setdefault(readings[text], text)) != text:
            problem = f'"{owner}" and "{text}" both count every {subjects[text]}'
        else:
            continue
        raise TfcountError(f'{source}: {problem}. Name each class so that it ends in its noun, as in "masked face".')
    if unclear := [text for text in texts if not subjects[text]]:
        _log.warning(
            '%s: %s with nothing to count, such as "%s". `train` skips those, and `evaluate` scores them as wrong.',
            source,
            quantity(len(unclear), "question"),
            unclear[0],
        )
