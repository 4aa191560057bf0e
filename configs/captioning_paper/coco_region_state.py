"""Word-region and region-state scores, without visual feedback.

The authors report BLEU-1 68.2, BLEU-4 28.4, METEOR 23.3 and CIDEr 85.5 on COCO.
"""

from ml_collections import ConfigDict
from tfcount.configs.captioning_paper._areas_of_attention import paper_config


def get_config() -> ConfigDict:
    return paper_config(feedback="none")
