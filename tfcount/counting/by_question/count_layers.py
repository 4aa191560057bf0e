"""The counting heads that a config can name: the paper's five, or a layer of the user's own."""

import inspect
import re
from collections.abc import Mapping
from typing import Any

import keras
from keras import ops

from tfcount.configuration import Config, suggestion
from tfcount.errors import TfcountError, first_line
from tfcount.io.weights import BY_POSITION
from tfcount.layers import IRLC, SoftCount, UpDown
from tfcount.losses import IRLCLoss
from tfcount.types import Shape, Tensor

BLIND = ("guess1", "lstm")  # These never look at the regions.
_BUILT_IN = (*BLIND, "softcount", "updown", "irlc")
CALL = "call(scores, question, features, boxes, region_mask)"
_OUTPUTS = {
    "count": ("B",),
    "weights": ("B", "N"),
    "indices": ("B", "max_count"),
    "confidences": ("B", "max_count"),
    "count_logits": ("B", "max_count + 1"),
}


class _Guess1(keras.layers.Layer):
    def call(self, scores: None, question: None, features: Tensor, boxes: Tensor, region_mask: Tensor) -> Any:
        weights = ops.zeros_like(region_mask, "float32")
        return {"count": ops.ones(ops.shape(weights)[:1], "int32"), "weights": weights}


class _QuestionOnly(keras.layers.Layer):
    """The LSTM baseline: a linear classifier of the question."""

    def __init__(self, max_count: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.classify = keras.layers.Dense(max_count + 1, name="classify")

    def build(self, question_shape: Shape) -> None:
        self.classify.build(question_shape)

    def call(self, scores: None, question: Tensor, features: Tensor, boxes: Tensor, region_mask: Tensor) -> Any:
        logits = self.classify(question)
        weights = ops.zeros_like(region_mask, "float32")
        return {"count_logits": logits, "count": ops.argmax(logits, axis=-1), "weights": weights}

    count_loss = UpDown.count_loss


class _IRLC(IRLC):
    def __init__(self, config: Config, **kwargs: Any) -> None:
        super().__init__(config.max_count, config.samples, config.interaction_units, **kwargs)
        self._loss = IRLCLoss(config.entropy_weight, config.interaction_weight, reduction=None)

    def count_loss(self, outputs: dict[str, Tensor], counts: Tensor) -> Tensor:
        return self._loss(counts, outputs["rollouts"])


def make(config: Config) -> keras.layers.Layer:
    """A new head. docs/heads.md says what it takes and gives."""
    if config.head not in _BUILT_IN:
        return _own_head(config)
    if config.head_options:
        raise TfcountError(f"The config's head_options are for a head of your own, and {config.head} takes none.")
    return {
        "guess1": lambda: _Guess1(name="guess1"),
        "lstm": lambda: _QuestionOnly(config.max_count, name="question_only"),
        "softcount": lambda: SoftCount(config.max_count, name="softcount"),
        "updown": lambda: UpDown(config.units, config.max_count, config.dropout, name="updown"),
        "irlc": lambda: _IRLC(config, name="irlc"),
    }[config.head]()


def check_known(name: str) -> None:
    """Only code that the user has imported can run: a config or a model folder never imports any."""
    layer = keras.saving.get_registered_object(name)
    if name in _BUILT_IN:
        return
    if not (inspect.isclass(layer) and issubclass(layer, keras.layers.Layer)):
        own = [known for known in keras.saving.get_custom_objects() if not known.startswith(("tfcount>", "keras_hub>"))]
        raise TfcountError(
            f"The head {name!r} is not one of {', '.join(_BUILT_IN)}, nor a registered Keras layer. Name the module "
            f"that registers it with --import, or in Python import it first.{suggestion(name, [*_BUILT_IN, *own])}"
        )
    if not hasattr(layer, "count_loss"):
        raise TfcountError(f"The head {name!r} needs a method count_loss(outputs, counts), with a loss per example.")


def takes_limit(head: keras.layers.Layer) -> bool:
    return "max_count" in inspect.signature(head.call).parameters


def count_loss(head: keras.layers.Layer, config: Config, outputs: dict[str, Tensor], counts: Tensor) -> Tensor:
    """Each example's loss, with the head's regularisers and `add_loss`. A count above the limit is the limit."""
    try:
        losses = ops.cast(head.count_loss(outputs, ops.minimum(counts, config.max_count)), "float32")
    except Exception as error:  # It may be the user's own code.
        raise failure(config.head, "count_loss(outputs, counts)", error) from error
    if tuple(losses.shape) != tuple(counts.shape):
        raise TfcountError(f"The head {config.head!r} must give a count_loss of shape (B,), not {losses.shape}.")
    return losses + sum(ops.sum(ops.cast(extra, "float32")) for extra in head.losses)


def check_outputs(name: str, outputs: Any) -> None:
    """`outputs` are from a call in which B and N are unknown."""
    if not isinstance(outputs, Mapping) or not {"count", "weights"} <= set(outputs):
        raise TfcountError(f'The head {name!r} must return a dict with "count" (B,) and "weights" (B, N).')
    for key, value in answering(name, outputs).items():
        shape, wanted = tuple(getattr(value, "shape", ())), _OUTPUTS.get(key)
        if wanted and (len(shape) != len(wanted) or (key == "weights" and shape[1] is not None)):
            raise TfcountError(f'The head {name!r} must give "{key}" the shape ({", ".join(wanted)}), not {shape}.')


def answering(name: str, outputs: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Leaves out what a user's head gives for its own loss, whose names may mean something else here."""
    return {key: value for key, value in outputs.items() if key in _OUTPUTS or name in _BUILT_IN}


def failure(name: str, call: str, error: Exception) -> TfcountError:
    """Keras wraps the cause in a paragraph for each layer that it passed through."""
    lines = [line.strip() for line in re.sub(r"\x1b\[[0-9]*m", "", str(error)).splitlines()]
    cause = next((line for line in lines if line and not line.startswith("Exception encountered")), "")
    return TfcountError(f"The head {name!r} failed in {call}: {type(error).__name__}: {cause}")


def _own_head(config: Config) -> keras.layers.Layer:
    check_known(config.head)
    options = {"max_count": config.max_count, **config.head_options.to_dict()}
    try:
        return keras.saving.get_registered_object(config.head)(**options, name=BY_POSITION)
    except Exception as error:  # The user's own code
        raise TfcountError(f"The head {config.head!r} cannot be made from {options}: {first_line(error)}") from error
