"""UpDown with caption grounding."""

from ml_collections import ConfigDict
from tfcount.configs.counting_paper import _howmany


def get_config() -> ConfigDict:
    return _howmany.base("updown")
