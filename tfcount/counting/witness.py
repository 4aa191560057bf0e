"""Lets a captioner ask an IRLC counter about a photograph, and learn how sure it is."""

import functools
from typing import Any

import numpy as np
from scipy.special import expit

from tfcount.counting.model import Counter
from tfcount.counting.stages import Stages
from tfcount.types import Sighting, Witness


class CounterWitness:
    def __init__(self, model: Counter[Any, Any], precision: str | None = None) -> None:
        self._stages = Stages(model, precision)

    def __call__(self, pixels: np.ndarray) -> Witness:
        """The photograph is encoded at the first question, since a caption may name nothing to ask about."""
        described = functools.cache(lambda: self._stages.describe(self._stages.features(pixels)))

        @functools.cache
        def sight(noun: str) -> Sighting:
            answer = self._stages.answer(described(), noun)
            picks, logits = answer.details["indices"][: answer.count], answer.details["logits"]
            left = np.delete(logits[:-1] + answer.details["interactions"][picks].sum(axis=0), picks)
            next_score = 1.0 if answer.capped else float(expit(left.max(initial=-np.inf) - logits[-1]))
            return Sighting(answer.boxes, answer.scores, next_score)

        return sight
