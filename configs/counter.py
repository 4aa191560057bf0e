"""The shipped counter: a head on OWL-ViT's regions, in tiles. See docs/results/counter.md."""

from ml_collections import ConfigDict
from tfcount.configs import _owlvit


def get_config() -> ConfigDict:
    config = _owlvit.detector_counter()
    config.kind, config.head = "counter", "evidence_v1"

    # Tiles
    config.view_regions = 160
    config.crowded_view = 40.0
    config.max_views = 150
    config.max_count = 2000
    config.spread = 0.33
    config.zero_weight = 1.0
    config.least_zero = 0.4

    # Head
    config.units = 128
    config.interaction_units = 24
    config.word_units = 24
    config.word_buckets = 30000
    config.dropout = 0.4
    config.word_dropout = 0.2

    # Data
    config.share_counts = 0.5
    config.share_boxes = 0.14
    config.share_absent = 0.28
    config.share_qualified = 0.08
    config.share_many = 0.1

    # Loss
    config.count_weight = 1.0
    config.box_weight = 1.0
    config.pick_weight = 1.0
    config.entropy_weight = 0.0
    config.interaction_weight = 0.0

    # Schedule
    config.learning_rate = 1.5e-3
    config.weight_decay = 0.1
    config.max_steps = 3000
    config.checkpoint_steps = 1000
    return config
