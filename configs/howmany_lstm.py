"""Answers from the question alone."""

from ml_collections import ConfigDict
from tfcount.configs import _howmany


def get_config() -> ConfigDict:
    config = _howmany.base("lstm")
    config.grounding_weight = 0.0
    return config
