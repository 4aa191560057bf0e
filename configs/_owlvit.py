"""The OWL-ViT checkpoint that the counters were trained with, and what those that ask it for a noun share."""

from ml_collections import ConfigDict
from tfcount.configs import _classes

NAME = "google/owlvit-base-patch32"
REVISION = "cbc355fb364588351c5d51c7f74465e8e7ec6f72"


def detector_counter() -> ConfigDict:
    config = ConfigDict()
    config.task = "counting"

    # Features. Records serve any config that agrees on the backbone and the size.
    config.backbone = NAME
    config.backbone_revision = REVISION
    config.backbone_precision = "auto"
    config.image_size = 576

    # Regions
    config.prompts = ("a photo of a {}", "{}", "a group of {}s")
    config.rival_classes = _classes.COCO
    config.num_regions = 32
    config.projection_units = 32

    # Data
    config.absent_per_image = 4
    config.unlikely_subjects = _classes.UNLIKELY
    config.dev_share = 0.1
    config.batch_size = 96

    # Schedule
    config.warmup_steps = 50
    config.clip_norm = 1.0
    config.patience = 4
    config.xla = True
    config.precision = "float32"
    config.seed = 0
    return config
