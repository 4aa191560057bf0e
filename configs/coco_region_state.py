"""Word-region and region-state scores, without visual feedback."""

from ml_collections import ConfigDict
from tfcount.configs._areas_of_attention import paper_config


def get_config() -> ConfigDict:
    return paper_config(feedback="none")
