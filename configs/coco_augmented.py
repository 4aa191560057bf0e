"""`coco_transformer_finetune` with flips and crops. The size of the crops is ours."""

from ml_collections import ConfigDict
from tfcount.configs._areas_of_attention import FINE_TUNING, paper_config


def get_config() -> ConfigDict:
    return paper_config(regions="transformer", flip=True, crop=0.125, **FINE_TUNING)
