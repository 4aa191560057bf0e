"""The second stage of `coco_baseline`, which also trains the CNN."""

from ml_collections import ConfigDict
from tfcount.configs._areas_of_attention import FINE_TUNING, paper_config


def get_config() -> ConfigDict:
    return paper_config(word_region=False, region_state=False, feedback="none", **FINE_TUNING)
