"""The second stage of `coco_transformer`, which also trains the CNN.

The authors report BLEU-1 70.8, BLEU-4 30.7, METEOR 24.5 and CIDEr 93.8 on COCO.
"""

from ml_collections import ConfigDict
from tfcount.configs.captioning_paper._areas_of_attention import FINE_TUNING, paper_config


def get_config() -> ConfigDict:
    return paper_config(regions="transformer", **FINE_TUNING)
