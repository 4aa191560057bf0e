"""The first stage of the shipped captioner: Areas of Attention on SigLIP's grid. See docs/results/captioner.md."""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    config = ConfigDict()
    config.task, config.kind = "captioning", "captioner"

    # Features. Records serve any config that agrees on these.
    config.backbone = "google/siglip-base-patch16-224"
    config.backbone_revision = ""
    config.backbone_precision = "auto"
    config.pretrained = True
    config.image_size = 224
    config.colour_weight = 0.0
    config.map_cells = 7
    config.map_scale = 1

    # Regions
    config.regions = "grid"
    config.num_regions = 49
    config.pool_grid = True
    config.edge_model = ""
    config.image_code = "first_region"
    config.normalization = "standard"
    config.region_units = 256
    config.region_context = True
    config.box_units = 128
    config.feature_dropout = 0.2

    # Decoder
    config.units = 256
    config.word_region = True
    config.region_state = True
    config.feedback = "marginal"
    config.dropout = 0.25

    # Captions
    config.min_word_count = 7
    config.max_words = 16
    config.beam = 3
    config.length_penalty = 0.7
    config.sentence_rules = True

    # Data
    config.use_restval = True
    config.flip = False
    config.crop = 0.0
    config.dev_share = 0.1
    config.batch_size = 64
    config.captions_per_image = 1
    config.every_caption = True

    # Loss
    config.objective = "likelihood"
    config.label_smoothing = 0.1
    config.box_weight = 0.3
    config.absent_weight = 0.0
    config.guessed_words = ()
    config.guess_weight = 0.0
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
    config.max_steps = 3000
    config.checkpoint_steps = 500
    config.patience = 0
    config.xla = False  # On a CPU, this step is faster without.
    config.precision = "float32"
    config.seed = 0
    return config
