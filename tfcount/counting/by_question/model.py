"""The counting paper's kind of counter."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict

import keras
import tensorflow as tf

from tfcount.backbones import owlvit
from tfcount.counting import answers
from tfcount.counting.answers import Detailed
from tfcount.counting.by_question.config import QuestionCounterConfig
from tfcount.counting.by_question.head import QuestionHead
from tfcount.counting.by_question.proposals import OWLVIT, ProposalMaker, TopProposals
from tfcount.counting.heads import count_layers, own_heads
from tfcount.counting.model import NEEDS_REGIONS, Counter
from tfcount.errors import TfcountError
from tfcount.io.weights import named_weights
from tfcount.saving.stored_model import Pretrained
from tfcount.text import question_words, subject
from tfcount.text.vocabulary import Vocabulary
from tfcount.types import HeadOutputs, ParsedQuestions, Regions, Tensor

_MOST_FILE_REGIONS = 100


@keras.saving.register_keras_serializable(package="tfcount")
class QuestionCounter(Counter[QuestionCounterConfig, Regions]):
    """Reads the whole question with an LSTM, and counts among object proposals with the config's head.

    Args:
        features: What the training records' manifest says of their regions: their source and their width.
        with_backbone: False saves loading it, for a model that will only be given regions.
    """

    region_maker = ProposalMaker

    class Arguments(TypedDict):
        vocabulary: list[str]
        features: dict[str, Any]

    def __init__(
        self,
        config: QuestionCounterConfig,
        vocabulary: Sequence[str],
        features: Mapping[str, Any],
        backbone_dir: Path | None = None,
        with_backbone: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(config, **kwargs)
        self.vocabulary, self.features, self.feature_width = Vocabulary(vocabulary), dict(features), features["width"]
        self.takes_photographs = config.is_blind or (with_backbone and features["regions"] == OWLVIT)
        if self.takes_photographs and not config.is_blind:
            files = owlvit.fetch(config, backbone_dir)
            tower, proposals = owlvit.ImageTower(files, config.image_size), TopProposals(files, config)
            self.pretrained = Pretrained(image_tower=tower, proposals=proposals)
        self.head = QuestionHead(config, len(vocabulary), name="head")
        self.word_ids = question_words.WordIds(self.vocabulary, config.max_words)
        self._parse_in_graph = tf.function(self.parse, [tf.TensorSpec([None], tf.string)], autograph=False)
        self.built = True
        self.picks = "indices" in self._trace_head()

    @property
    def format_version(self) -> int:  # type: ignore[override]
        """An earlier release would pass over the key, and choose other proposals."""
        return 5 if self.config.proposal_overlap < 1 else 2

    @classmethod
    def check_stored(cls, config: QuestionCounterConfig, arguments: Mapping[str, Any], where: object) -> None:
        if not {"regions", "width"} <= set(arguments["features"]):
            raise TfcountError(f"{where}: damaged (it does not describe its features).")
        own_heads.check_known(config.head)

    def arguments(self) -> Arguments:
        return {"vocabulary": list(self.vocabulary.words), "features": dict(self.features)}

    def _trace_head(self) -> HeadOutputs:
        shapes = ((None, None, self.feature_width), (None, None, 4))
        inputs = [*map(tf.TensorSpec, shapes), tf.TensorSpec((None, self.config.max_words), tf.int32)]
        return own_heads.trace(
            self.config.head, lambda features, boxes, ids: self.head(self.describe(features, boxes), ids), *inputs
        )

    def parse(self, questions: Tensor) -> ParsedQuestions:
        return question_words.parse(questions, self.config.max_words)

    def understand(self, question: str) -> Mapping[str, str]:
        return subject.parse_one(self._parse_in_graph, question)

    def encode_question(self, readings: Tensor) -> Tensor:
        return self.word_ids(readings)

    def encode_image(self, resized: Tensor, xla: bool = False, precision: str = "float32") -> Tensor:
        if not self.takes_photographs:
            raise TfcountError(NEEDS_REGIONS)
        if self.config.is_blind:
            return tf.zeros((tf.shape(resized)[0], 1, self.feature_width), tf.float16)
        return tf.cast(self.pretrained.image_tower(resized, xla=xla, precision=precision), tf.float16)

    def describe(self, features: Tensor, boxes: Tensor | None = None) -> Regions:
        """Chooses the proposals among `encode_image`'s patches. With `boxes`, they are proposals already."""
        if boxes is None and not self.config.is_blind:
            features, boxes = self.pretrained.proposals(features)
        boxes = tf.zeros((tf.shape(features)[0], 1, 4)) if boxes is None else tf.clip_by_value(boxes, 0, 1)
        mask = tf.ones(tf.shape(boxes)[:2], tf.bool)
        return {"features": tf.cast(features, tf.float32), "boxes": boxes, "region_mask": mask}

    def run_head(
        self, image: Regions, queries: Tensor, max_count: int | None = None, training: bool = False
    ) -> tuple[HeadOutputs, Tensor]:
        return self.head(image, queries, max_count=self._limit(max_count), training=training), image["boxes"]

    def to_answer(self, outputs: HeadOutputs, boxes: Tensor, max_count: int | None = None) -> Detailed:
        outputs = own_heads.answering(self.config.head, outputs)
        return answers.from_head(outputs, boxes, self._limit(max_count), self.answer_width(max_count))

    def count_loss(self, outputs: HeadOutputs, boxes: Tensor, counts: Tensor) -> Tensor:
        return count_layers.count_loss(self.head.count, self.config, outputs, counts)

    def _limit(self, max_count: int | None) -> int:
        return self.answer_width(max_count) if self.picks else max_count or self.config.max_count

    def answer_width(self, max_count: int | None = None) -> int:
        most = int(self.features.get("num_regions", _MOST_FILE_REGIONS))
        if not self.picks:
            return most
        return min(max_count, max(most, self.config.max_count)) if max_count else self.config.max_count

    def stored_weights(self) -> dict[str, keras.Variable]:
        return named_weights(self.head)
