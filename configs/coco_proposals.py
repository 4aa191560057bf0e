"""The full model on the 50 best EdgeBoxes, pooled from a second pass at 448 px.

The authors use structured edges: name a model in `edge_model`.
"""

from ml_collections import ConfigDict
from tfcount.configs._areas_of_attention import paper_config


def get_config() -> ConfigDict:
    return paper_config(regions="proposals", num_regions=50, map_scale=2)
