"""The full model on spatial transformer regions.

The authors report BLEU-1 70.2, BLEU-4 30.2, METEOR 24.2 and CIDEr 91.1 on COCO.
"""

from ml_collections import ConfigDict
from tfcount.configs.captioning_paper._areas_of_attention import paper_config


def get_config() -> ConfigDict:
    return paper_config(regions="transformer")
