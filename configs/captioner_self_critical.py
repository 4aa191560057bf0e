"""The second stage of the shipped captioner, which starts from `captioner`'s model. See docs/results/captioner.md."""

from ml_collections import ConfigDict
from tfcount.configs import captioner


def get_config() -> ConfigDict:
    config = captioner.get_config()
    config.objective = "self_critical"
    config.batch_size = 16
    config.captions_per_image = 5
    config.every_caption = False
    config.weight_decay = 0.0
    config.absent_weight = 1.0
    config.guessed_words = tuple("top black blue brown gray green orange pink purple red white yellow".split())
    config.guess_weight = 0.3
    config.temperature = 0.5
    config.learning_rate = 2e-4
    config.warmup_steps = 20
    config.max_steps = 3000
    config.checkpoint_steps = 500
    return config
