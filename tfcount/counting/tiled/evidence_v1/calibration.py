"""Fits how sure a counter says it is to how often it is right, on questions that it was not trained on."""

import numpy as np
import tensorflow as tf

from tfcount.counting.tiled.evidence_v1 import stop_rule

ENOUGH_QUESTIONS = 200
_CAUTIOUS = np.array([1.25, 0.93])  # With fewer, the fit is drawn towards these.
_COVERAGE = 0.86  # Unread words and high counts widen some ranges later, which brings that to nearly nine in ten.


def fit(count_logits: np.ndarray, margins: np.ndarray, true: np.ndarray, counted: np.ndarray) -> tuple[float, float]:
    """Returns `stop_rule.decide`'s temperature and mass. Neither changes which count is likeliest."""

    def nll(temperature: float) -> float:
        confidence = tf.nn.softmax(count_logits / temperature).numpy()[np.arange(len(true)), counted]
        return float(-np.log(np.where(counted == true, confidence, 1 - confidence) + 1e-6).mean())

    temperature = min(np.geomspace(0.5, 3, 37).tolist(), key=nll)

    def miss(mass: float) -> float:
        verdict = stop_rule.decide(count_logits, margins, temperature, mass)
        return abs(float(np.mean((verdict["low"] <= true) & (verdict["high"] >= true))) - _COVERAGE)

    fitted, trust = (
        np.array([temperature, min(np.linspace(0.7, 0.98, 29).tolist(), key=miss)]),
        len(true) / ENOUGH_QUESTIONS,
    )
    temperature, mass = (fitted if trust >= 1 else trust * fitted + (1 - trust) * _CAUTIOUS).tolist()
    return temperature, mass
