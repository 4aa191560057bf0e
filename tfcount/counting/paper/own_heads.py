"""Makes and checks a counting head of the user's own. docs/guides/write-a-head.md says what it takes and gives."""

import contextlib
import inspect
import re
from collections.abc import Callable, Mapping
from typing import Any, cast

import keras
import tensorflow as tf

from tfcount.counting.paper.config import BUILT_IN_HEADS, PaperConfig
from tfcount.errors import TfcountError, first_line
from tfcount.io.weights import BY_POSITION
from tfcount.types import HeadOutputs
from tfcount.wording import suggestion

_CALL = "call(scores, question, features, boxes, region_mask)"
_OUTPUTS = {
    "count": ("B",),
    "weights": ("B", "N"),
    "indices": ("B", "max_count"),
    "confidences": ("B", "max_count"),
    "count_logits": ("B", "max_count + 1"),
}


def make(config: PaperConfig) -> keras.layers.Layer:
    check_known(config.head)
    options = {"max_count": config.max_count, **config.head_options}
    try:
        return keras.saving.get_registered_object(config.head)(**options, name=BY_POSITION)
    except Exception as error:  # The user's own code
        raise TfcountError(f"The head {config.head!r} cannot be made from {options}: {first_line(error)}") from error


def check_known(name: str) -> None:
    """Only code that the user has imported can run: a config or a model folder never imports any."""
    layer = keras.saving.get_registered_object(name)
    if name in BUILT_IN_HEADS:
        return
    if not (inspect.isclass(layer) and issubclass(layer, keras.layers.Layer)):
        own = [known for known in keras.saving.get_custom_objects() if not known.startswith(("tfcount>", "keras_hub>"))]
        raise TfcountError(
            f"The head {name!r} is not one of {', '.join(BUILT_IN_HEADS)}, nor a registered Keras layer. Name the "
            "module that registers it with --import, or in Python import it first."
            + suggestion(name, [*BUILT_IN_HEADS, *own])
        )
    if not hasattr(layer, "count_loss"):
        raise TfcountError(f"The head {name!r} needs a method count_loss(outputs, counts), with a loss per example.")


def trace(name: str, call: Callable[..., Any], *specs: Any) -> HeadOutputs:
    """Makes the head's weights without running anything, and returns its checked outputs."""
    try:
        # Mirrored weights cannot be made inside a graph, so this scope makes them when it ends.
        with keras.StatelessScope() if tf.distribute.has_strategy() else contextlib.nullcontext():
            outputs = tf.function(call, autograph=False).get_concrete_function(*specs).structured_outputs
    except Exception as error:  # It may be the user's own code.
        raise failure(name, _CALL, error) from error
    _check_outputs(name, outputs)
    return outputs


def _check_outputs(name: str, outputs: Any) -> None:
    """`outputs` are from a call in which B and N are unknown."""
    if not isinstance(outputs, Mapping) or not {"count", "weights"} <= set(outputs):
        raise TfcountError(f'The head {name!r} must return a dict with "count" (B,) and "weights" (B, N).')
    for key, value in answering(name, outputs).items():
        shape, wanted = tuple(getattr(value, "shape", ())), _OUTPUTS.get(key)
        if wanted and (len(shape) != len(wanted) or (key == "weights" and shape[1] is not None)):
            raise TfcountError(f'The head {name!r} must give "{key}" the shape ({", ".join(wanted)}), not {shape}.')


def answering(name: str, outputs: Mapping[str, Any]) -> HeadOutputs:
    """Leaves out what a user's head gives for its own loss, whose names may mean something else here."""
    return cast(
        HeadOutputs, {key: value for key, value in outputs.items() if key in _OUTPUTS or name in BUILT_IN_HEADS}
    )


def failure(name: str, call: str, error: Exception) -> TfcountError:
    """Keras wraps the cause in a paragraph for each layer that it passed through."""
    lines = [line.strip() for line in re.sub(r"\x1b\[[0-9]*m", "", str(error)).splitlines()]
    cause = next((line for line in lines if line and not line.startswith("Exception encountered")), "")
    return TfcountError(f"The head {name!r} failed in {call}: {type(error).__name__}: {cause}")
