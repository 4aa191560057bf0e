"""SoftCount without caption grounding. The paper reports accuracy 49.2 and RMSE 2.45 on HowMany-QA's test split."""

from ml_collections import ConfigDict
from tfcount.configs.counting_paper import _howmany


def get_config() -> ConfigDict:
    config = _howmany.base("softcount")
    config.grounding_weight = 0.0
    return config
