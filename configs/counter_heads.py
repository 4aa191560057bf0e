"""Any head on the shipped counter's regions. `--config=counter --config.head=NAME` stands for this, with that head."""

from ml_collections import ConfigDict
from tfcount.configs import counter_v1


def get_config() -> ConfigDict:
    config = counter_v1.get_config()
    config.backbone_precision = "auto"
    config.head = "irlc"
    config.head_options = {}
    return config
