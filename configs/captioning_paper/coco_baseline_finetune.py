"""The second stage of `coco_baseline`, which also trains the CNN.

The authors report BLEU-1 68.6, BLEU-4 28.7, METEOR 23.5 and CIDEr 87.1 on COCO.
"""

from ml_collections import ConfigDict
from tfcount.configs.captioning_paper._areas_of_attention import FINE_TUNING, paper_config


def get_config() -> ConfigDict:
    return paper_config(word_region=False, region_state=False, feedback="none", **FINE_TUNING)
