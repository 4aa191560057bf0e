"""The shipped counter's matcher, which is trained on top of `--init_from`. See docs/results/counter.md."""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    config = ConfigDict()
    config.task, config.kind, config.head = "counting", "matcher", "centres_v1"

    # Features
    config.backbone = "facebook/dinov2-small"
    config.backbone_revision = ""
    config.backbone_precision = "auto"
    config.image_size = 252
    config.taps = (3, 6, 10)
    config.components = 96

    # Names
    config.name_backbone = "google/siglip-base-patch16-224"
    config.name_revision = "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed"
    config.crowd_nouns = ("person", "man", "woman", "child", "pedestrian", "spectator")
    config.any_nouns = ("object", "thing", "item", "piece", "part", "unit", "product", "shape")

    # Head
    config.units = 64
    config.dropout = 0.4
    config.num_regions = 96
    config.max_count = 256

    # Data
    config.absent_per_image = 0
    config.dev_share = 0.04
    config.batch_size = 16

    # Loss
    config.pick_weight = 0.5
    config.self_critical_weight = 0.0

    # Lessons
    config.lesson_steps = 150
    config.lesson_rate = 1.5e-3

    # Schedule
    config.learning_rate = 2.5e-3
    config.weight_decay = 0.05
    config.warmup_steps = 100
    config.max_steps = 8000
    config.checkpoint_steps = 1000
    config.patience = 0
    config.clip_norm = 5.0
    config.xla = True
    config.precision = "float32"
    config.seed = 1
    return config
