"""Checks, before any features are computed, that a model could tell the labelled questions apart."""

import logging
from collections.abc import Sequence

import tensorflow as tf

from tfcount.counting import readers
from tfcount.counting.config import CounterConfig
from tfcount.errors import TfcountError
from tfcount.formats.examples import Question
from tfcount.wording import quantity

_log = logging.getLogger(__name__)


def check(questions: Sequence[Question], source: str, config: CounterConfig) -> None:
    """Refuses classes that have no subject of their own. Of people's questions, a few never have one."""
    texts = list(dict.fromkeys(question.text for question in questions))
    found = readers.parse(config, tf.constant(texts, tf.string))
    subjects, readings = (dict(zip(texts, found[part].numpy(), strict=True)) for part in ("subject", "reading"))
    owners: dict[bytes, str] = {}
    for text in dict.fromkeys(question.text for question in questions if question.boxes is not None):
        if not subjects[text]:
            problem = f'"{text}" names nothing to count'
        elif (owner := owners.setdefault(readings[text], text)) != text:
            problem = f'"{owner}" and "{text}" both count every {subjects[text].decode()}'
        else:
            continue
        raise TfcountError(f'{source}: {problem}. Name each class so that it ends in its noun, as in "masked face".')
    if unclear := [text for text in texts if not subjects[text]]:
        what = f'{quantity(len(unclear), "question")} with nothing to count, such as "{unclear[0]}"'
        _log.warning("%s: %s. `train` skips those, and `evaluate` scores them as wrong.", source, what)
