"""IRLC with the changes that an open reimplementation needed to come near the paper."""

from ml_collections import ConfigDict
from tfcount.configs import _howmany


def get_config() -> ConfigDict:
    config = _howmany.irlc()
    config.fusion = "product"
    config.samples = 32
    config.dropout = 0.5
    config.clip_norm = 0.25
    return config
