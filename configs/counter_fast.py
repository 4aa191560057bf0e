"""The shipped counter at 512 px, which has a fifth fewer patches. docs/counter.md has its figures."""

from ml_collections import ConfigDict

from . import counter


def get_config() -> ConfigDict:
    config = counter.get_config()
    config.image_size = 512
    return config
