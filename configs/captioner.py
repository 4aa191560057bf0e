"""The first stage of the shipped captioner: Areas of Attention on DINOv2's grid. See docs/captioner.md."""

# On Flickr8k dev: CIDEr 0.71 and BLEU-4 0.27.

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    config = ConfigDict()
    config.task = "captioning"

    # Features. Records serve any config that agrees on these.
    config.backbone = "facebook/dinov2-small"  # "vgg16", or a DINOv2 or one of timm's ResNets, by hub id or folder
    config.backbone_revision = ""  # Empty means the tested revision, where there is one.
    config.pretrained = True  # False gives random weights, to try the wiring.
    config.image_size = 224
    config.colour_weight = 24.0  # The length of the colour histogram that joins each cell's features. 0 leaves it out.

    # Regions
    config.regions = "grid"  # Or "proposals", or "transformer"
    config.num_regions = 64
    config.pool_grid = True  # A coarse grid averages the feature map's cells. False skips cells, as in the paper.
    config.edge_model = ""  # A structured-edge model for EdgeBoxes. Without one, edges are gradients.
    config.image_code = "regions"  # The first state comes from the regions' mean, or the "backbone"'s own summary.
    config.normalization = "layer"  # Or "l2"
    config.region_units = 256  # An MLP takes regions to this width. 0 leaves them as they are.
    config.feature_dropout = 0.1

    # Decoder
    config.units = 256
    config.word_region = True
    config.region_state = True
    config.feedback = "marginal"  # Or "conditional", or "none"
    config.dropout = 0.2

    # Captions
    config.min_word_count = 5
    config.max_words = 18  # Longer captions are cut in training.
    config.beam = 3
    config.length_penalty = 0.7  # Captions are ranked by log p / length ** length_penalty.

    # Data
    config.use_restval = True  # Whether Karpathy's "train" split includes "restval"
    config.flip = True
    config.crop = 0.0  # The largest share to cut from each side's length. Above 0, every step runs the backbone.
    config.dev_share = 0.1  # The share of images set aside when there is no --dev
    config.batch_size = 16  # Images
    config.captions_per_image = 5

    # Loss
    config.objective = "likelihood"  # Or "self_critical"
    config.label_smoothing = 0.0
    config.samples = 5  # Self-critical captions per image
    config.temperature = 1.0  # Below 1, they stay nearer to what beam search would write.
    config.baseline = "samples"  # What they must beat: the mean of the other samples, or the "greedy" caption

    # Schedule
    config.learning_rate = 3e-3
    config.backbone_learning_rate = 0.0  # Above 0, the backbone is fine-tuned from the images.
    config.warmup_steps = 100
    config.weight_decay = 0.15
    config.clip_norm = 1.0
    config.max_steps = 2250
    config.checkpoint_steps = 375  # Also how often dev is scored
    config.patience = 0  # Stop after this many dev scores without a new best. 0 never stops early.
    config.xla = False  # On a CPU, this step is faster without.
    config.precision = "float32"  # Or "mixed_float16" or "mixed_bfloat16", for a GPU
    config.seed = 0
    return config
