"""UpDown with caption grounding. The paper reports accuracy 52.7 and RMSE 2.64 on HowMany-QA's test split."""

from ml_collections import ConfigDict
from tfcount.configs.counting_paper import _howmany


def get_config() -> ConfigDict:
    return _howmany.base("updown")
