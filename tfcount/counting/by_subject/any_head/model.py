"""The kind of counter that `--config=counter --config.head=NAME` trains."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from tfcount.counting import answers
from tfcount.counting.answers import Detailed
from tfcount.counting.by_subject.any_head.config import AnyHeadCounterConfig
from tfcount.counting.by_subject.any_head.head import AnyHead
from tfcount.counting.by_subject.model import SubjectRegionCounter
from tfcount.counting.heads import count_layers, own_heads
from tfcount.types import HeadOutputs, Tensor


@keras.saving.register_keras_serializable(package="tfcount")
class AnyHeadCounter(SubjectRegionCounter[AnyHeadCounterConfig]):
    """Counts, with the config's head, among the regions that OWL-ViT finds for a question's subject."""

    format_version = 5

    def __init__(
        self, config: AnyHeadCounterConfig, backbone_dir: Path | None = None, with_backbone: bool = True, **kwargs: Any
    ) -> None:
        super().__init__(config, backbone_dir, with_backbone, **kwargs)
        self.head = AnyHead(config, name="head")
        self.head.build(shapes := self.region_shapes())
        self.built = True
        specs = {name: tf.TensorSpec(shape) for name, shape in {**shapes, "boxes": (None, None, 4)}.items()}
        specs["region_mask"] = tf.TensorSpec((None, None), tf.bool)
        self.picks = "indices" in own_heads.trace(config.head, lambda regions: self.head(regions), specs)

    @classmethod
    def check_stored(cls, config: AnyHeadCounterConfig, arguments: Mapping[str, Any], where: object) -> None:
        own_heads.check_known(config.head)

    def answer_width(self, max_count: int | None = None) -> int:
        return self.limit(max_count) if self.picks else min(self.regions_wanted(max_count), self.num_patches)

    def to_answer(self, outputs: HeadOutputs, boxes: Tensor, max_count: int | None = None) -> Detailed:
        outputs = own_heads.answering(self.config.head, outputs)
        return answers.from_head(outputs, boxes, self.limit(max_count), self.answer_width(max_count))

    def count_loss(self, outputs: HeadOutputs, boxes: Tensor, counts: Tensor) -> Tensor:
        return count_layers.count_loss(self.head.count, self.config, outputs, counts)
