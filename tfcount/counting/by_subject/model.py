"""The whole counter, from pixels and questions to counts and boxes."""

import math
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from tfcount.backbones import hub, owlvit
from tfcount.backbones.checkpoint import Checkpoint
from tfcount.configuration import Config
from tfcount.counting import answers
from tfcount.counting.by_subject.head import CountingHead
from tfcount.counting.by_subject.subject_encoder import SubjectEncoder
from tfcount.counting.by_subject.top_regions import TopRegions, evidence_width
from tfcount.images.resize import check_pixels, resize
from tfcount.io.weights import named_weights
from tfcount.text import subject
from tfcount.types import Tensor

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

    `call` chains the stages below, in float32. A caller with several questions per image can run them itself.
    """

    def __init__(self, config: Config, backbone_dir: Path | None = None, **kwargs: Any) -> None:
        super().__init__(autocast=False, **kwargs)
        self.config = config
        checkpoint = Checkpoint(hub.fetch(config.backbone, config.backbone_revision, owlvit.FILES, backbone_dir))
        self.image_tower = owlvit.ImageTower(checkpoint, config.image_size)
        self._checkpoint = checkpoint
        self._subject_encoder: SubjectEncoder | None = None
        self.region_stage = TopRegions(checkpoint, config.image_size, len(config.rival_classes))
        for frozen in (self.image_tower, self.region_stage):
            frozen.trainable = False
        self.head = CountingHead(config, name="head")
        self.jit_compile = False  # XLA has no string ops.
        self.num_patches = self.image_tower.grid**2
        self.feature_width, self.takes_photographs = self.image_tower.width, True
        self.features_spec = tf.TensorSpec((None, self.num_patches, self.feature_width), tf.float16)
        self.head.build(
            {
                "features": (None, None, self.feature_width),
                "evidence": (None, None, evidence_width(len(config.prompts))),
                "question": (None, checkpoint.config["projection_dim"]),
            }
        )
        self.built = True

    @property
    def subject_encoder(self) -> SubjectEncoder:
        """Loaded on first use, since questions about `common_subjects` do without it."""
        if self._subject_encoder is None:
            with tf.init_scope():
                self._subject_encoder = SubjectEncoder(self._checkpoint, self.config.prompts)
            self._subject_encoder.trainable = False
        return self._subject_encoder

    def call(self, inputs: tuple[Tensor, Tensor]) -> dict[str, Tensor]:
        pixels, questions = inputs
        check_pixels(pixels)
        parts, patches = self.parse(questions), self.describe(self.encode_image(resize(pixels, self.config.image_size)))
        return answers.with_errors(parts, self.answer(patches, self.encode_question(parts["reading"])))

    def parse(self, questions: Tensor) -> dict[str, Tensor]:
        """`subject.parse`, with the `reading` that `encode_question` takes: here, the subject."""
        parts = subject.parse(questions)
        return {**parts, "reading": parts["subject"]}

    def understand(self, question: str) -> dict[str, str]:
        """`parse` for one question. Raises `QuestionError` if it asks for no count."""
        found, ignored = subject.understand(question)
        return {"subject": found, "ignored": ignored, "reading": found}

    def encode_question(self, readings: Tensor) -> Tensor:
        return self.subject_encoder(readings)

    def encode_image(self, resized: Tensor, xla: bool = False, int8: bool = False) -> Tensor:
        """Resized pixels to backbone features. They are rounded to float16 as in records, so both give one answer."""
        return tf.cast(self.image_tower(resized, xla=xla, int8=int8), tf.float16)

    def select_regions(self, patches: dict[str, Tensor], queries: Tensor, max_count: int | None = None) -> Any:
        """A high limit brings more regions than the config asks for, so that they do not run out first."""
        wanted = max(self.config.num_regions, math.ceil(_REGIONS_PER_OBJECT * (max_count or self.config.max_count)))
        available = patches["features"].shape[1] or tf.shape(patches["features"])[1]
        number = min(wanted, available) if isinstance(available, int) else tf.minimum(wanted, available)
        return self.region_stage(patches, queries, num_regions=number)

    def describe(self, features: Tensor, boxes: Tensor | None = None) -> dict[str, Tensor]:
        """All that does not depend on the question. A part of an image's patches comes with its `boxes`."""
        return self.region_stage.describe_patches(features, boxes)

    def answer(self, patches: dict[str, Tensor], queries: Tensor, max_count: int | None = None) -> dict[str, Tensor]:
        """What `answers.describe` gives."""
        regions, limit = self.select_regions(patches, queries, max_count), self.answer_width(max_count)
        answer = answers.describe(self.head(regions, max_count=limit), regions["boxes"], limit, limit)
        return {**answer, "capped": answer["capped"] | (answer["count"] == self.num_patches)}

    def answer_width(self, max_count: int | None = None) -> int:
        """How many boxes an answer has room for."""
        return int(min(max_count, self.num_patches) if max_count else self.config.max_count)

    def encode_rivals(self) -> None:
        """Sets up a new model's region stage. A stored model has the result among its weights."""
        self.region_stage.rivals.assign(self.subject_encoder(tf.constant(self.config.rival_classes))[:, 0])

    def stored_weights(self) -> dict[str, keras.Variable]:
        """Every weight that does not come from the backbone's files, by its name in a model folder."""
        return {"region_stage/rivals": self.region_stage.rivals, **named_weights(self.head)}
