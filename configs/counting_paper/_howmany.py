"""What the models in Table 2 of *Interpretable Counting* share. A value marked "ours" is not in the paper."""

from ml_collections import ConfigDict
from tfcount.configs import _classes

_EPOCH = 2614  # HowMany-QA's 83,642 training questions, in batches of 32


def base(head: str) -> ConfigDict:
    """With the settings of SoftCount and UpDown."""
    config = ConfigDict()
    config.task = "counting"

    # Regions from photographs: the patches that OWL-ViT most surely takes for one of these classes.
    # Records from feature files use none of this.
    config.backbone = "google/owlvit-base-patch32"
    config.backbone_revision = "cbc355fb364588351c5d51c7f74465e8e7ec6f72"
    config.image_size = 576
    config.proposal_classes = _classes.COCO + _classes.EVERYDAY
    config.num_regions = 36

    # Language
    config.word_vectors = ""  # A GloVe file to start the embeddings from. Without one they start at random.
    config.embedding_units = 300
    config.lstm_units = 1024
    config.max_words = 16  # Ours. Further words are ignored.

    # Scorer and head
    config.units = 512
    config.fusion = "concat"
    config.head = head  # guess1, lstm, softcount, updown, irlc, or the registered name of a layer of your own
    config.head_options = {}  # Further arguments for a layer of your own
    config.max_count = 20
    config.dropout = 0.3  # Ours: the paper does not give its rate.

    # IRLC
    config.interaction_units = 64  # Ours
    config.samples = 5
    config.entropy_weight = 0.005
    config.interaction_weight = 0.005

    # Caption grounding
    config.grounding_weight = 0.1
    config.grounding_images = 4
    config.captions_per_image = 32  # Ours. From an image with more, this many are drawn.

    # Data
    config.batch_size = 32
    config.absent_per_image = 0  # How many absent classes `prepare boxes` asks about
    config.dev_share = 0.1  # The share of images set aside when there is no --dev

    # Schedule
    config.learning_rate = 3e-4
    config.schedule = "plateau"  # Decays whenever `plateau_steps` steps bring no better training accuracy
    config.decay = 0.8
    config.plateau_steps = _EPOCH  # Ours, as are all that follow
    config.weight_decay = 0.0
    config.clip_norm = 0.0  # 0 does not clip.
    config.max_steps = 50 * _EPOCH
    config.checkpoint_steps = _EPOCH  # Also how often dev is scored
    config.patience = 10  # Stop after this many dev scores without a new best. 0 never stops early.
    config.xla = False  # On a CPU, this step is faster without.
    config.precision = "float32"  # Or "mixed_float16" or "mixed_bfloat16", for a GPU
    config.seed = 0
    return config


def irlc() -> ConfigDict:
    config = base("irlc")
    config.units = 2048
    config.learning_rate = 5e-4
    config.schedule = "exponential"  # Decays at every step
    config.decay = 0.99999
    return config
