"""The second stage of `coco_transformer`, which also trains the CNN."""

from ml_collections import ConfigDict
from tfcount.configs._areas_of_attention import FINE_TUNING, paper_config


def get_config() -> ConfigDict:
    return paper_config(regions="transformer", **FINE_TUNING)
