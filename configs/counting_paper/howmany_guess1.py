"""Always answers 1. The paper reports accuracy 33.8 and RMSE 3.74 on HowMany-QA's test split."""

from ml_collections import ConfigDict
from tfcount.configs.counting_paper import _howmany


def get_config() -> ConfigDict:
    config = _howmany.base("guess1")
    config.grounding_weight = 0.0
    return config
