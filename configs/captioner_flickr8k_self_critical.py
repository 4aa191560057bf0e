"""The second stage of `captioner_flickr8k`, which starts from its model."""

from ml_collections import ConfigDict
from tfcount.configs import captioner_flickr8k


def get_config() -> ConfigDict:
    config = captioner_flickr8k.get_config()
    config.objective = "self_critical"
    config.temperature = 0.5
    config.learning_rate = 2e-4
    config.warmup_steps = 20
    config.max_steps = 4500
    config.checkpoint_steps = 500
    return config
