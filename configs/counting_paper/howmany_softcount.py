"""SoftCount with caption grounding. The paper reports accuracy 50.2 and RMSE 2.37 on HowMany-QA's test split."""

from ml_collections import ConfigDict
from tfcount.configs.counting_paper import _howmany


def get_config() -> ConfigDict:
    return _howmany.base("softcount")
