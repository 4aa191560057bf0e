"""Trains an `AnyHeadCounter`."""

import tensorflow as tf

from tfcount.counting.by_subject.any_head.config import AnyHeadCounterConfig
from tfcount.counting.by_subject.any_head.model import AnyHeadCounter
from tfcount.counting.by_subject.selected_regions import SubjectBatch
from tfcount.counting.by_subject.task import SubjectRegionTask
from tfcount.counting.heads import own_heads
from tfcount.training.task import Inputs
from tfcount.types import Tensor


class AnyHeadCounterTask(SubjectRegionTask[AnyHeadCounterConfig, AnyHeadCounter]):
    """Trains the head on counts alone, even where boxes are known, so that all heads have the same labels."""

    model_class = AnyHeadCounter

    @classmethod
    def check(cls, inputs: Inputs[AnyHeadCounterConfig]) -> None:
        own_heads.check_known(inputs.config.head)
        super().check(inputs)

    def losses(self, batch: SubjectBatch) -> dict[str, Tensor]:
        outputs = self.model.head(batch, training=True)
        return {
            "loss": self.model.count_loss(outputs, batch["boxes"], batch["count"]),
            "accuracy": 100 * tf.cast(tf.cast(outputs["count"], tf.int32) == batch["count"], tf.float32),
        }
