"""`coco_augmented` on 80k + 30k images: `prepare --split=train` then adds Karpathy's "restval"."""

from ml_collections import ConfigDict
from tfcount.configs._areas_of_attention import FINE_TUNING, paper_config


def get_config() -> ConfigDict:
    return paper_config(regions="transformer", flip=True, crop=0.125, use_restval=True, **FINE_TUNING)
