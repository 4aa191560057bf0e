"""The first counter, which reads a question's subject and sees one view. Earlier runs and models go on with it."""

from ml_collections import ConfigDict
from tfcount.configs import _classes, _owlvit

# Things that an everyday photograph almost never shows
_UNLIKELY = """
    accordion alligator anchor anvil armadillo astronaut axe banjo beaver beetle bison cannon catapult
    caterpillar cello cheetah chess_piece coconut compass crab crocodile crown dart dice dinosaur dolphin domino drill
    dumbbell feather fire_extinguisher flamingo flute forklift fox frog gear gorilla hammer harp hedgehog horseshoe
    igloo jellyfish kangaroo koala ladybug leopard lion lizard lobster microscope octopus otter owl padlock panda
    paper_clip peacock pill pine_cone pistol pliers pyramid rabbit raccoon rhinoceros robot rocket saxophone scorpion
    seahorse seashell shark snail snake snowman spider squirrel stapler starfish submarine sword syringe telescope
    test_tube tiger trombone trophy trumpet turtle typewriter violin walnut whale wheelbarrow windmill wolf wrench
"""


def get_config() -> ConfigDict:
    config = ConfigDict()
    config.task = "counting"

    # Features. Records serve any config that agrees on these four.
    config.backbone = _owlvit.NAME
    config.backbone_revision = _owlvit.REVISION
    config.backbone_precision = "float32"
    config.image_size = 576
    config.int8 = False

    # Regions
    config.prompts = ("a photo of a {}", "{}", "a group of {}s")
    config.rival_classes = _classes.COCO
    config.num_regions = 32

    # Head
    config.projection_units = 32
    config.units = 64
    config.interaction_units = 32
    config.dropout = 0.5
    config.max_count = 20

    # Data
    config.absent_per_image = 4
    config.unlikely_subjects = _classes.names(_UNLIKELY)
    config.dev_share = 0.1
    config.batch_size = 96
    config.share_counts = 0.5
    config.share_boxes = 0.28
    config.share_absent = 0.22

    # Loss
    config.samples = 8
    config.entropy_weight = 0.005
    config.interaction_weight = 0.005
    config.apart_weight = 1.0
    config.count_weight = 3.0
    config.box_weight = 0.3
    config.pick_weight = 2.5  # Above 1, since a box just short of a match still counts an object.

    # Schedule
    config.learning_rate = 3e-3
    config.warmup_steps = 50
    config.weight_decay = 0.01
    config.clip_norm = 1.0
    config.max_steps = 2000
    config.checkpoint_steps = 250
    config.patience = 4
    config.xla = True
    config.precision = "float32"
    config.seed = 0
    return config
