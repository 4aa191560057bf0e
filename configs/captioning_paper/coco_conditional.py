"""Visual feedback that is conditioned on the word.

The authors report BLEU-1 68.3, BLEU-4 28.7, METEOR 23.7 and CIDEr 86.8 on COCO.
"""

from ml_collections import ConfigDict
from tfcount.configs.captioning_paper._areas_of_attention import paper_config


def get_config() -> ConfigDict:
    return paper_config(feedback="conditional")
