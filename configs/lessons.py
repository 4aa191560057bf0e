"""What `learn` trains: an adapter for each subject, on top of `--init_from`. See docs/results/learning.md."""

from ml_collections import ConfigDict
from tfcount.configs import counter


def get_config() -> ConfigDict:
    config = counter.get_config()
    config.kind = "lessons"

    # Lessons
    config.lesson_units = 64
    config.lesson_zoom = 0
    config.lesson_penalty = 0.3
    config.folds = 5

    # Loss
    config.count_weight = 10.0
    config.box_weight = 1.0
    config.guess_weight = 0.3

    # Schedule
    config.batch_size = 8
    config.learning_rate = 0.03
    config.warmup_steps = 5
    config.weight_decay = 0.0
    config.clip_norm = 0.0
    config.max_steps = 240
    config.checkpoint_steps = 80
    config.patience = 0
    return config
