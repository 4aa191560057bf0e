"""UpDown without caption grounding. The paper reports accuracy 51.5 and RMSE 2.69 on HowMany-QA's test split."""

from ml_collections import ConfigDict
from tfcount.configs.counting_paper import _howmany


def get_config() -> ConfigDict:
    config = _howmany.base("updown")
    config.grounding_weight = 0.0
    return config
