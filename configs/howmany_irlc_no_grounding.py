"""IRLC without caption grounding."""

from ml_collections import ConfigDict
from tfcount.configs import _howmany


def get_config() -> ConfigDict:
    config = _howmany.irlc()
    config.grounding_weight = 0.0
    return config
