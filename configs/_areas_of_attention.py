"""What the `coco_*` configs share: the full model of Pedersoli et al. on VGG-16's grid, trained on 80k COCO images.

Sizes, normalisation, Adam's rate, dropout, the batch and the beam are the authors'. The rest of the schedule is ours.
"""

from typing import Any

from ml_collections import ConfigDict

# The second stage, which starts from the first one's model with --init_from. Its rates and length are ours.
FINE_TUNING = {"learning_rate": 1e-4, "backbone_learning_rate": 1e-5, "max_steps": 80_000}


def paper_config(**changes: Any) -> ConfigDict:
    config = ConfigDict()
    config.task, config.kind = "captioning", "captioner"

    # Features
    config.backbone = "vgg16"
    config.backbone_revision = ""
    config.pretrained = True
    config.image_size = 224
    config.colour_weight = 0.0
    config.map_cells = 0
    config.map_scale = 1
    config.backbone_precision = "float32"

    # Regions
    config.regions = "grid"
    config.num_regions = 196
    config.pool_grid = False
    config.edge_model = ""
    config.image_code = "backbone"
    config.normalization = "l2"
    config.region_units = 0
    config.region_context = False
    config.box_units = 0
    config.feature_dropout = 0.0

    # Decoder
    config.units = 512
    config.word_region = True
    config.region_state = True
    config.feedback = "marginal"
    config.dropout = 0.5

    # Captions
    config.min_word_count = 5
    config.max_words = 20
    config.beam = 5
    config.length_penalty = 0.0
    config.sentence_rules = False

    # Data
    config.use_restval = False
    config.flip = False
    config.crop = 0.0
    config.dev_share = 0.05
    config.batch_size = 10
    config.captions_per_image = 5
    config.every_caption = False

    # Loss
    config.objective = "likelihood"
    config.label_smoothing = 0.0
    config.box_weight = 0.0
    config.absent_weight = 0.0
    config.guessed_words = ()
    config.guess_weight = 0.0
    config.samples = 5
    config.temperature = 1.0
    config.baseline = "greedy"

    # Schedule
    config.learning_rate = 1e-3
    config.backbone_learning_rate = 0.0
    config.fixed_convolution = True
    config.warmup_steps = 200
    config.weight_decay = 0.0
    config.clip_norm = 5.0
    config.max_steps = 160_000  # About 20 epochs
    config.checkpoint_steps = 4000
    config.patience = 8
    config.xla = False
    config.precision = "float32"
    config.seed = 0

    config.lock().update(changes)
    return config.unlock()
