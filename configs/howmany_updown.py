"""UpDown with caption grounding."""

from ml_collections import ConfigDict
from tfcount.configs import _howmany


def get_config() -> ConfigDict:
    return _howmany.base("updown")
