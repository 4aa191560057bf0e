"""The baseline, theta_wh alone."""

from ml_collections import ConfigDict
from tfcount.configs._areas_of_attention import paper_config


def get_config() -> ConfigDict:
    return paper_config(word_region=False, region_state=False, feedback="none")
