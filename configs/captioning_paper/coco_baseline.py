"""The baseline, theta_wh alone.

The authors report BLEU-1 66.3, BLEU-4 26.4, METEOR 22.2 and CIDEr 78.9 on COCO.
"""

from ml_collections import ConfigDict
from tfcount.configs.captioning_paper._areas_of_attention import paper_config


def get_config() -> ConfigDict:
    return paper_config(word_region=False, region_state=False, feedback="none")
