"""The shipped counter: IRLC on OWL-ViT's regions. docs/counter.md has its commands and its figures."""

from ml_collections import ConfigDict

_COCO_CLASSES = """
    person bicycle car motorcycle airplane bus train truck boat traffic_light fire_hydrant stop_sign parking_meter
    bench bird cat dog horse sheep cow elephant bear zebra giraffe backpack umbrella handbag tie suitcase frisbee
    ski snowboard sports_ball kite baseball_bat baseball_glove skateboard surfboard tennis_racket bottle wine_glass
    cup fork knife spoon bowl banana apple sandwich orange broccoli carrot hot_dog pizza donut cake chair couch
    potted_plant bed dining_table toilet tv laptop mouse remote keyboard cell_phone microwave oven toaster sink
    refrigerator book clock vase scissors teddy_bear hair_drier toothbrush
"""


def get_config() -> ConfigDict:
    config = ConfigDict()

    # Features. Records serve any config that agrees on these three.
    config.backbone = "google/owlvit-base-patch32"
    config.backbone_revision = "cbc355fb364588351c5d51c7f74465e8e7ec6f72"
    config.image_size = 576

    # Regions
    config.prompts = ("a photo of a {}", "{}", "a group of {}s")  # The first one ranks the regions.
    config.rival_classes = tuple(name.replace("_", " ") for name in _COCO_CLASSES.split())
    config.num_regions = 32

    # Head
    config.projection_units = 32
    config.units = 64
    config.interaction_units = 32
    config.dropout = 0.5
    config.max_count = 20

    # Data
    config.absent_per_image = 4  # How many absent classes `prepare boxes` asks about
    config.dev_share = 0.1  # The share of images set aside when there is no --dev
    config.batch_size = 64
    config.share_counts = 0.375  # Each kind of label's share of the batches: counts alone,
    config.share_boxes = 0.4375  # classes with their boxes,
    config.share_absent = 0.1875  # and absent classes.

    # Loss
    config.samples = 8
    config.entropy_weight = 0.005
    config.interaction_weight = 0.005
    config.box_weight = 1.0

    # Schedule
    config.learning_rate = 3e-3
    config.warmup_steps = 50
    config.weight_decay = 0.01
    config.clip_norm = 1.0
    config.max_steps = 2000
    config.checkpoint_steps = 200  # Also how often dev is scored
    config.patience = 5  # Stop after this many dev scores without a new best. 0 never stops early.
    config.seed = 0
    return config
