"""The baseline with word-region scores, theta_wr.

The authors report BLEU-1 68.0, BLEU-4 28.0, METEOR 22.9 and CIDEr 83.6 on COCO.
"""

from ml_collections import ConfigDict
from tfcount.configs.captioning_paper._areas_of_attention import paper_config


def get_config() -> ConfigDict:
    return paper_config(region_state=False, feedback="none")
