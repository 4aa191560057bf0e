"""The counting paper's counter."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict, cast

import keras
import tensorflow as tf

from tfcount.backbones import owlvit
from tfcount.backbones.detector import Detector
from tfcount.counting import detections
from tfcount.counting.counter import NEEDS_REGIONS, Compiler, Counter, Drawn
from tfcount.counting.data.region_sources import PatchMaker
from tfcount.counting.paper import own_heads, proposals
from tfcount.counting.paper.config import PaperConfig, QuestionConfig, SubjectConfig
from tfcount.counting.paper.front_ends import QuestionFrontEnd, SubjectFrontEnd
from tfcount.errors import TfcountError
from tfcount.images.graph_photograph import GraphPhotograph
from tfcount.io.weights import named_weights
from tfcount.losses import IRLCLoss
from tfcount.types import Detections, HeadOutputs, Labels, Tensor


@keras.saving.register_keras_serializable(package="tfcount")
class PaperCounter(Counter[Any]):
    """A `Counter` that sees a photograph whole, and counts with one of the paper's heads or with your own.

    With the `front_end` "question", an LSTM reads the question and the regions are object proposals, as in the paper.
    With "subject", they are the patches that OWL-ViT finds for the question's subject.
    """

    class Arguments(TypedDict, total=False):
        vocabulary: list[str]
        features: dict[str, Any]

    def __init__(
        self,
        config: QuestionConfig | SubjectConfig,
        vocabulary: Sequence[str] = (),
        features: Mapping[str, Any] | None = None,
        backbone_dir: Path | None = None,
        with_backbone: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(config, **kwargs)
        self.features = dict(features or {})
        self.front_end: QuestionFrontEnd | SubjectFrontEnd
        if isinstance(config, SubjectConfig):
            files = owlvit.fetch(config, backbone_dir)
            self.backbone = Detector(files, config.image_size, config.prompts, with_backbone)
            self.front_end = SubjectFrontEnd(config, self.backbone)
        else:
            is_needed = with_backbone and self.features["regions"] == proposals.OWLVIT and not config.is_blind
            self.backbone = proposals.backbone(config, backbone_dir) if is_needed else None  # type: ignore[assignment]
            self.front_end = QuestionFrontEnd(config, self.backbone, vocabulary, self.features)
        self.feature_width = self.front_end.feature_width
        self.takes_photographs = config.is_blind or (with_backbone and self.backbone is not None)
        self.head = self.front_end.make_head()
        self.built = True
        specs = {"boxes": tf.TensorSpec((None, None, 4)), "region_mask": tf.TensorSpec((None, None), tf.bool)}
        traced = own_heads.trace(config.head, lambda regions: self.head(regions), specs | self.front_end.region_specs())
        self.picks = "indices" in traced

    @staticmethod
    def region_maker(config: Any, backbone_dir: Any = None) -> PatchMaker[Any]:
        return (PatchMaker if isinstance(config, SubjectConfig) else proposals.ProposalMaker)(config, backbone_dir)

    @classmethod
    def check_stored(cls, config: PaperConfig, arguments: Mapping[str, Any], where: object) -> None:
        if isinstance(config, QuestionConfig) and not {"regions", "width"} <= set(arguments.get("features", ())):
            raise TfcountError(f"{where}: damaged (it does not describe its features).")
        own_heads.check_known(config.head)

    def arguments(self) -> Arguments:
        if isinstance(self.front_end, SubjectFrontEnd):
            return {}
        return {"vocabulary": list(self.front_end.vocabulary.words), "features": dict(self.features)}

    def stored_weights(self) -> dict[str, keras.Variable]:
        return {**self.front_end.stored_weights(), **named_weights(self.head)}

    def encode_question(self, readings: Tensor) -> Tensor:
        return self.front_end.encode_question(readings)

    def encode_subjects(self, subjects: Tensor) -> Tensor:
        return self.encode_question(subjects)

    def encode_image(self, resized: Tensor, xla: bool = False, precision: str = "float32") -> Tensor:
        if self.backbone:
            return super().encode_image(resized, xla, precision)
        if not self.config.is_blind:
            raise TfcountError(NEEDS_REGIONS)
        return tf.zeros((tf.shape(resized)[0], 1, self.feature_width), tf.float16)

    def describe(self, features: Tensor, boxes: Tensor | None = None) -> Any:
        return self.front_end.describe(features, boxes)

    def offered_regions(self, image: Any, queries: Callable[[], Tensor] | None) -> Mapping[str, Tensor]:
        return self.front_end.select(image, queries()) if queries else image

    def limit(self, max_count: int | None = None) -> int:
        return int(min(max_count, self.front_end.highest_count(self.picks))) if max_count else self.config.max_count

    def answer_width(self, max_count: int | None = None) -> int:
        return self.limit(max_count) if self.picks else self.front_end.num_regions(max_count)

    def answer(self, image: Any, queries: Tensor, max_count: int | None = None) -> Detections:
        return self._detections(self._run_head(image, queries, max_count), max_count)

    def answer_one(
        self,
        reading: Tensor,
        whole: Any,
        photograph: GraphPhotograph,
        zoom: Tensor,
        compiled: Compiler,
        max_count: int | None = None,
        drawn: Drawn | None = None,
    ) -> Detections:
        found: Any = self.answer(whole, self.encode_question(reading[None]), max_count)
        return cast(Detections, {name: found[name][0] for name in self.blank_answer()})

    def call(self, inputs: tuple[Any, Tensor], training: bool = False, for_loss: bool = False) -> Mapping[str, Any]:
        image, parts = self.describe_input(inputs[0]), self.parse(inputs[1])
        outputs = self._run_head(image, self.encode_question(parts["reading"]), training=bool(training))
        answer = detections.with_errors(parts, self._detections(outputs), self.blank_answer())
        return {**answer, "head_outputs": outputs} if training or for_loss else answer

    def head_losses(self, outputs: tuple[HeadOutputs, Tensor], labels: Labels) -> dict[str, Tensor]:
        return self.head.compute_loss(*outputs, labels)

    def example_losses(self, outputs: tuple[HeadOutputs, Tensor], labels: Labels) -> Tensor:
        if isinstance(self.loss, IRLCLoss) and "rollouts" in outputs[0]:
            counts = tf.cast(tf.minimum(labels["count"], self.config.max_count), tf.float32)
            return self.loss.call(counts, outputs[0]["rollouts"])
        return super().example_losses(outputs, labels)

    def _run_head(
        self, image: Any, queries: Tensor, max_count: int | None = None, training: bool = False
    ) -> tuple[HeadOutputs, Tensor]:
        """Returns the head's outputs, and the boxes of the regions that it was given."""
        regions = self.front_end.select(image, queries, max_count)
        return self.head(regions, max_count=self.limit(max_count), training=training), regions["boxes"]

    def _detections(self, outputs: tuple[HeadOutputs, Tensor], max_count: int | None = None) -> Detections:
        answering = own_heads.answering(self.config.head, outputs[0])
        found = detections.from_head(answering, outputs[1], self.limit(max_count), self.answer_width(max_count))
        if self.config.head == "irlc_v1":  # It has run out of regions.
            found["capped"] |= found["count"] == self.backbone.num_patches
        return found
