"""What the models in Table 2 of *Interpretable Counting* share. A value marked "ours" is not in the paper."""

from ml_collections import ConfigDict
from tfcount.configs import _classes, _owlvit

_EPOCH = 2614  # HowMany-QA's 83,642 training questions, in batches of 32


def base(head: str) -> ConfigDict:
    """With the settings of SoftCount and UpDown."""
    config = ConfigDict()
    config.task, config.kind, config.front_end = "counting", "paper_counter", "question"

    # Regions from photographs: the patches that OWL-ViT most surely takes for one of these classes.
    # Records from feature files use none of this.
    config.backbone = _owlvit.NAME
    config.backbone_revision = _owlvit.REVISION
    config.backbone_precision = "float32"
    config.image_size = 576
    config.proposal_classes = _classes.COCO + _classes.EVERYDAY
    config.proposal_overlap = 1.0
    config.num_regions = 36

    # Language
    config.word_vectors = ""
    config.embedding_units = 300
    config.lstm_units = 1024
    config.max_words = 16  # Ours

    # Scorer and head
    config.units = 512
    config.fusion = "concat"
    config.head = head
    config.head_options = {}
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
    config.captions_per_image = 32  # Ours

    # Data
    config.batch_size = 32
    config.absent_per_image = 0
    config.dev_share = 0.1

    # Schedule
    config.learning_rate = 3e-4
    config.schedule = "plateau"
    config.decay = 0.8
    config.plateau_steps = _EPOCH  # Ours, as are all that follow
    config.weight_decay = 0.0
    config.clip_norm = 0.0
    config.max_steps = 50 * _EPOCH
    config.checkpoint_steps = _EPOCH
    config.patience = 10
    config.xla = False  # On a CPU, this step is faster without.
    config.precision = "float32"
    config.seed = 0
    return config


def irlc() -> ConfigDict:
    config = base("irlc")
    config.units = 2048
    config.learning_rate = 5e-4
    config.schedule = "exponential"
    config.decay = 0.99999
    return config
