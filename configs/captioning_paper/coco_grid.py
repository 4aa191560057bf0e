"""The full model on the activation grid.

The authors report BLEU-1 69.1, BLEU-4 28.8, METEOR 23.7 and CIDEr 87.4 on COCO.
"""

from ml_collections import ConfigDict
from tfcount.configs.captioning_paper._areas_of_attention import paper_config


def get_config() -> ConfigDict:
    return paper_config()
