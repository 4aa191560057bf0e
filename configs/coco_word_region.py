"""The baseline with word-region scores, theta_wr."""

from ml_collections import ConfigDict
from tfcount.configs._areas_of_attention import paper_config


def get_config() -> ConfigDict:
    return paper_config(region_state=False, feedback="none")
