"""The shipped counter, with the backbone's products in 8-bit integers on every machine."""

from ml_collections import ConfigDict
from tfcount.configs import counter


def get_config() -> ConfigDict:
    config = counter.get_config()
    config.int8 = True
    return config
