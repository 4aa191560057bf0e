"""The counting paper's heads, or your own, on the regions that OWL-ViT finds for a question's subject."""

from ml_collections import ConfigDict
from tfcount.configs import _owlvit


def get_config() -> ConfigDict:
    config = _owlvit.detector_counter()
    config.kind, config.front_end = "paper_counter", "subject"

    # Head
    config.head = "irlc"
    config.head_options = {}
    config.units = 64
    config.interaction_units = 32
    config.dropout = 0.5
    config.max_count = 20

    # Data
    config.share_counts = 0.5
    config.share_boxes = 0.28
    config.share_absent = 0.22

    # Loss. Every head learns from counts alone, so that all have the same labels.
    config.samples = 8
    config.entropy_weight = 0.005
    config.interaction_weight = 0.005
    config.count_weight = 1.0
    config.apart_weight = 0.0
    config.box_weight = 0.0
    config.pick_weight = 2.5  # Above 1, since a box just short of a match still counts an object.

    # Schedule
    config.learning_rate = 3e-3
    config.weight_decay = 0.01
    config.max_steps = 2000
    config.checkpoint_steps = 250
    return config
