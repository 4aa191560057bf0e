"""The last layer of a counter, which a config names: one of the paper's five, or the user's own."""

import inspect
from typing import Any

import keras
from keras import ops

from tfcount.counting.paper import own_heads
from tfcount.counting.paper.config import BUILT_IN_HEADS, IRLC_HEADS, PaperConfig
from tfcount.errors import TfcountError
from tfcount.layers import IRLC, SoftCount, UpDown
from tfcount.losses import IRLCLoss
from tfcount.types import HeadOutputs, Shape, Tensor


class _Guess1(keras.layers.Layer):
    def call(self, scores: None, question: None, features: Tensor, boxes: Tensor, region_mask: Tensor) -> HeadOutputs:
        weights = ops.zeros_like(region_mask, "float32")
        return {"count": ops.ones(ops.shape(weights)[:1], "int32"), "weights": weights}


class _QuestionOnly(keras.layers.Layer):
    """The LSTM baseline: a linear classifier of the question."""

    def __init__(self, max_count: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.classify = keras.layers.Dense(max_count + 1, name="classify")

    def build(self, question_shape: Shape) -> None:
        self.classify.build(question_shape)

    def call(self, scores: None, question: Tensor, features: Tensor, boxes: Tensor, region_mask: Tensor) -> HeadOutputs:
        logits = self.classify(question)
        weights = ops.zeros_like(region_mask, "float32")
        return {"count_logits": logits, "count": ops.argmax(logits, axis=-1), "weights": weights}

    count_loss = UpDown.count_loss


class _IRLC(IRLC):
    def __init__(self, config: PaperConfig, **kwargs: Any) -> None:
        super().__init__(config.max_count, config.samples, config.interaction_units, **kwargs)
        self._loss = IRLCLoss(config.entropy_weight, config.interaction_weight, reduction=None)

    def count_loss(self, outputs: HeadOutputs, counts: Tensor) -> Tensor:
        return self._loss(counts, outputs["rollouts"])


def make(config: PaperConfig) -> keras.layers.Layer:
    if config.head not in BUILT_IN_HEADS:
        return own_heads.make(config)
    if config.head_options:
        raise TfcountError(f"The config's head_options are for a head of your own, and {config.head} takes none.")
    return {
        "guess1": lambda: _Guess1(name="guess1"),
        "lstm": lambda: _QuestionOnly(config.max_count, name="question_only"),
        "softcount": lambda: SoftCount(config.max_count, name="softcount"),
        "updown": lambda: UpDown(config.units, config.max_count, config.dropout, name="updown"),
        **dict.fromkeys(IRLC_HEADS, lambda: _IRLC(config, name="irlc")),
    }[config.head]()


def limit_for(head: keras.layers.Layer, max_count: int | None) -> dict[str, int]:
    """Returns the argument that tells `head` of the limit, if it takes one."""
    return {"max_count": max_count} if max_count and "max_count" in inspect.signature(head.call).parameters else {}


def count_loss(head: keras.layers.Layer, config: PaperConfig, outputs: HeadOutputs, counts: Tensor) -> Tensor:
    """Returns each example's loss, with the head's regularisers and `add_loss`. Counts are held to the limit."""
    try:
        losses = ops.cast(head.count_loss(outputs, ops.minimum(counts, config.max_count)), "float32")
    except Exception as error:  # It may be the user's own code.
        raise own_heads.failure(config.head, "count_loss(outputs, counts)", error) from error
    if tuple(losses.shape) != tuple(counts.shape):
        raise TfcountError(f"The head {config.head!r} must give a count_loss of shape (B,), not {losses.shape}.")
    return losses + sum(ops.sum(ops.cast(extra, "float32")) for extra in head.losses)
