"""The counting paper's models: an LSTM reads the whole question, and a head counts among object proposals."""

import contextlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from tfcount.backbones import hub, owlvit
from tfcount.backbones.checkpoint import Checkpoint
from tfcount.configuration import Config
from tfcount.counting import answers
from tfcount.counting.by_question import count_layers, proposals
from tfcount.counting.by_question.head import ProposalHead
from tfcount.errors import TfcountError
from tfcount.images.resize import check_pixels, resize
from tfcount.io.weights import named_weights
from tfcount.text import question_words, subject
from tfcount.text.vocabulary import Vocabulary
from tfcount.types import Tensor

# The config keys that building and running a model reads
MODEL_KEYS = (
    *("backbone", "backbone_revision", "image_size", "proposal_classes", "num_regions", "embedding_units"),
    *("lstm_units", "max_words", "units", "fusion", "head", "head_options", "max_count", "dropout"),
    *("interaction_units", "samples", "entropy_weight", "interaction_weight"),
)
NEEDS_REGIONS = "This model was trained on feature files, and cannot make its regions from a photograph."
_MOST_FILE_REGIONS = 100


class ProposalCounter(keras.Model):
    """Takes and returns what `Counter` does, and has the same stages. A head that picks nothing gives weighted boxes.

    Args:
        features: What the training records' manifest says of their regions: their source and their width.
        with_backbone: False saves loading it, for a model that will only be given regions.
    """

    def __init__(
        self,
        config: Config,
        vocabulary: Vocabulary,
        features: Mapping[str, Any],
        backbone_dir: Path | None = None,
        with_backbone: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(autocast=False, **kwargs)
        self.config, self.vocabulary, self.features = config, vocabulary, dict(features)
        self.feature_width, self.is_blind = features["width"], config.head in count_layers.BLIND
        self.takes_photographs = self.is_blind or (with_backbone and features["regions"] == proposals.OWLVIT)
        if self.takes_photographs and not self.is_blind:
            files = Checkpoint(hub.fetch(config.backbone, config.backbone_revision, owlvit.FILES, backbone_dir))
            self.image_tower = owlvit.ImageTower(files, config.image_size)
            self.image_tower.trainable = False
            self.proposals = proposals.Proposals(files, config)
        self.head = ProposalHead(config, len(vocabulary), name="head")
        self.encode_question = question_words.WordIds(vocabulary, config.max_words)
        self._parse_in_graph = tf.function(self.parse, [tf.TensorSpec([None], tf.string)], autograph=False)
        self.jit_compile = False  # XLA has no string ops.
        self.built = True
        self.picks = "indices" in self._trace_head()

    def _trace_head(self) -> Mapping[str, Tensor]:
        """Makes the head's weights without running anything, and returns its outputs."""
        shapes = ((None, None, self.feature_width), (None, None, 4))
        inputs = [*map(tf.TensorSpec, shapes), tf.TensorSpec((None, self.config.max_words), tf.int32)]
        run = tf.function(lambda features, boxes, ids: self.head(self.describe(features, boxes), ids), autograph=False)
        try:
            # Mirrored weights cannot be made inside a graph, so this scope makes them when it ends.
            with keras.StatelessScope() if tf.distribute.has_strategy() else contextlib.nullcontext():
                outputs = run.get_concrete_function(*inputs).structured_outputs
        except Exception as error:  # It may be the user's own code.
            raise count_layers.failure(self.config.head, count_layers.CALL, error) from error
        count_layers.check_outputs(self.config.head, outputs)
        return outputs

    def call(self, inputs: tuple[Tensor, Tensor]) -> dict[str, Tensor]:
        pixels, questions = inputs
        check_pixels(pixels)
        parts, regions = self.parse(questions), self.describe(self.encode_image(resize(pixels, self.config.image_size)))
        return answers.with_errors(parts, self.answer(regions, self.encode_question(parts["reading"])))

    def parse(self, questions: Tensor) -> dict[str, Tensor]:
        return question_words.parse(questions, self.config.max_words)

    def understand(self, question: str) -> dict[str, str]:
        return subject.parse_one(self._parse_in_graph, question)

    def encode_image(self, resized: Tensor, xla: bool = False) -> Tensor:
        if not self.takes_photographs:
            raise TfcountError(NEEDS_REGIONS)
        if self.is_blind:
            return tf.zeros((tf.shape(resized)[0], 1, self.feature_width), tf.float16)
        return tf.cast(self.image_tower(resized, xla=xla), tf.float16)

    def describe(self, features: Tensor, boxes: Tensor | None = None) -> dict[str, Tensor]:
        """The proposals among `encode_image`'s patches. With `boxes`, they are proposals already."""
        if boxes is None and not self.is_blind:
            regions = self.proposals(features)
        else:
            boxes = tf.zeros((tf.shape(features)[0], 1, 4)) if boxes is None else tf.clip_by_value(boxes, 0, 1)
            regions = {"features": tf.cast(features, tf.float32), "boxes": boxes}
        return {**regions, "region_mask": tf.ones(tf.shape(regions["boxes"])[:2], tf.bool)}

    def answer(self, regions: dict[str, Tensor], word_ids: Tensor, max_count: int | None = None) -> dict[str, Tensor]:
        limit = self.answer_width(max_count) if self.picks else max_count or self.config.max_count
        outputs = count_layers.answering(self.config.head, self.head(regions, word_ids, max_count=limit))
        return answers.describe(outputs, regions["boxes"], limit, self.answer_width(max_count))

    def answer_width(self, max_count: int | None = None) -> int:
        """How many boxes an answer has room for."""
        most = self.features.get("num_regions", _MOST_FILE_REGIONS)
        if not self.picks:
            return int(most)
        return min(max_count, max(most, self.config.max_count)) if max_count else int(self.config.max_count)

    def stored_weights(self) -> dict[str, keras.Variable]:
        return named_weights(self.head)
