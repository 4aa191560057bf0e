"""The whole counter, from pixels and questions to counts and boxes."""

import math
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from tfcount._types import Tensor
from tfcount.backbones import hub, owlvit
from tfcount.backbones.checkpoint import Checkpoint
from tfcount.configuration import Config
from tfcount.images.resize import check_pixels, resize
from tfcount.models.counting_head import CountingHead
from tfcount.models.subject_encoder import SubjectEncoder
from tfcount.models.top_regions import TopRegions
from tfcount.models.weights import named_weights
from tfcount.text import subject

# The config keys that building and running a model reads. The others concern only training.
MODEL_KEYS = (
    *("backbone", "backbone_revision", "image_size", "prompts", "rival_classes", "num_regions"),
    *("projection_units", "units", "interaction_units", "dropout", "max_count", "samples"),
)
_REGIONS_PER_OBJECT = 1.6


class Counter(keras.Model):
    """OWL-ViT's regions for a question's subject, counted by IRLC. It is made of stock TensorFlow ops only.

    Call it, or `predict`, with `(pixels, questions)`: upright uint8 RGB `(B, height, width, 3)`, and strings `(B,)`.

    Returns a dict:
        count: int32 `(B,)`, or -1 where there is an error.
        boxes: `(B, max_count, 4)`, `[x0, y0, x1, y1]` in 0-1, in the order counted, padded with 0.
        scores: `(B, max_count)`, in 0-1, padded with 0.
        capped: bool `(B,)`.
        subject, ignored, error: strings `(B,)`.

    `call` chains the stages below. A caller with several questions per image can run them itself.
    """

    def __init__(self, config: Config, backbone_dir: Path | None = None, **kwargs: Any) -> None:
        super().__init__(autocast=False, **kwargs)
        self.config = config
        checkpoint = Checkpoint(hub.fetch(config.backbone, config.backbone_revision, owlvit.FILES, backbone_dir))
        self.image_tower = owlvit.ImageTower(checkpoint, config.image_size)
        self.subject_encoder = SubjectEncoder(checkpoint, config.prompts)
        self.region_stage = TopRegions(checkpoint, config.image_size, len(config.rival_classes))
        for frozen in (self.image_tower, self.subject_encoder, self.region_stage):
            frozen.trainable = False
        self.head = CountingHead(config, name="head")
        self.jit_compile = False  # XLA has no string ops.
        self.num_patches = self.image_tower.grid**2
        self.features_spec = tf.TensorSpec((None, self.num_patches, self.image_tower.width), tf.float16)
        self.queries_spec = tf.TensorSpec((None, len(config.prompts), self.subject_encoder.width), tf.float32)
        self.built = True
        # Tracing makes the head's weights without running anything.
        tf.function(self._count_from_features, autograph=False).get_concrete_function(
            self.features_spec, self.queries_spec
        )

    def call(self, inputs: tuple[Tensor, Tensor]) -> dict[str, Tensor]:
        pixels, questions = inputs
        check_pixels(pixels)
        parts = subject.parse(questions)
        features = self.encode_image(resize(pixels, self.config.image_size))
        answers = self._count_from_features(features, self.subject_encoder(parts["subject"]))
        understood = parts["error"] == ""
        return {
            **parts,
            "count": tf.where(understood, answers["count"], -1),
            "boxes": tf.where(understood[:, None, None], answers["boxes"], 0.0),
            "scores": tf.where(understood[:, None], answers["scores"], 0.0),
            "capped": understood & answers["capped"],
        }

    def encode_image(self, resized: Tensor) -> Tensor:
        """Resized pixels to backbone features. They are rounded to float16 as in records, so both give one answer."""
        return tf.cast(self.image_tower(resized), tf.float16)

    def select_regions(self, patches: dict[str, Tensor], queries: Tensor, max_count: int | None = None) -> Any:
        """A high limit brings more regions than the config asks for, so that they do not run out first."""
        wanted = max(self.config.num_regions, math.ceil(_REGIONS_PER_OBJECT * (max_count or self.config.max_count)))
        available = patches["features"].shape[1] or tf.shape(patches["features"])[1]
        number = min(wanted, available) if isinstance(available, int) else tf.minimum(wanted, available)
        return self.region_stage(patches, queries, num_regions=number)

    def count_regions(self, regions: dict[str, Tensor], max_count: int | None = None) -> dict[str, Tensor]:
        outputs = self.head(regions, max_count=max_count and min(max_count, self.num_patches))
        indices = outputs["indices"]
        boxes = tf.gather(regions["boxes"], tf.maximum(indices, 0), batch_dims=1)
        return {
            "count": outputs["count"],
            "boxes": tf.where(indices[..., None] >= 0, boxes, 0.0),
            "scores": outputs["confidences"],
            "capped": outputs["capped"] | (outputs["count"] == self.num_patches),
        }

    def _count_from_features(self, features: Tensor, queries: Tensor) -> dict[str, Tensor]:
        return self.count_regions(self.select_regions(self.region_stage.describe_patches(features), queries))

    def encode_rivals(self) -> None:
        """Sets up a new model's region stage. A stored model has the result among its weights."""
        self.region_stage.rivals.assign(self.subject_encoder(tf.constant(self.config.rival_classes))[:, 0])

    def stored_weights(self) -> dict[str, keras.Variable]:
        """Every weight that does not come from the backbone's files, by its name in a model folder."""
        return {"region_stage/rivals": self.region_stage.rivals, **named_weights(self.head)}
