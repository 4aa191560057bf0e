"""The first stage of a small captioner for Flickr8k: Areas of Attention on DINOv2's grid."""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    config = ConfigDict()
    config.task = "captioning"

    # Features. Records serve any config that agrees on these.
    config.backbone = "facebook/dinov2-small"
    config.backbone_revision = ""
    config.pretrained = True
    config.image_size = 224
    config.colour_weight = 24.0
    config.map_cells = 0
    config.map_scale = 1
    config.backbone_precision = "float32"

    # Regions
    config.regions = "grid"
    config.num_regions = 64
    config.pool_grid = True
    config.edge_model = ""
    config.image_code = "regions"
    config.normalization = "layer"
    config.region_units = 256
    config.region_context = False
    config.box_units = 0
    config.feature_dropout = 0.1

    # Decoder
    config.units = 256
    config.word_region = True
    config.region_state = True
    config.feedback = "marginal"
    config.dropout = 0.2

    # Captions
    config.min_word_count = 5
    config.max_words = 18
    config.beam = 3
    config.length_penalty = 0.7
    config.sentence_rules = False

    # Data
    config.use_restval = True
    config.flip = True
    config.crop = 0.0
    config.dev_share = 0.1
    config.batch_size = 16
    config.captions_per_image = 5
    config.every_caption = False

    # Loss
    config.objective = "likelihood"
    config.label_smoothing = 0.0
    config.box_weight = 0.0
    config.absent_weight = 0.0
    config.samples = 5
    config.temperature = 1.0
    config.baseline = "samples"

    # Schedule
    config.learning_rate = 3e-3
    config.backbone_learning_rate = 0.0
    config.fixed_convolution = True
    config.warmup_steps = 100
    config.weight_decay = 0.15
    config.clip_norm = 1.0
    config.max_steps = 2250
    config.checkpoint_steps = 375
    config.patience = 0
    config.xla = False  # On a CPU, this step is faster without.
    config.precision = "float32"
    config.seed = 0
    return config
