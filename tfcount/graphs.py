"""Graphs that a command traces only once it has run them often enough for that to pay."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

_EAGER_CALLS = 16  # Tracing a function takes about as long as this many eager calls lose.

_is_late = False


def trace_late() -> None:
    """Is for a process that may end after one answer. Without the graph optimiser, both ways give the same bits."""
    global _is_late
    if not _is_late:
        tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
    _is_late = True


def graph(
    function: Callable[..., Any], input_signature: Sequence[Any] | None = None, **options: Any
) -> Callable[..., Any]:
    """Returns a `tf.function` without AutoGraph, whose first calls are eager after `trace_late`."""
    traced, calls = tf.function(function, input_signature, autograph=False, **options), itertools.count()
    # A `tf.function` looks at its arguments' types for longer than a small graph runs.
    concrete = functools.cache(traced.get_concrete_function) if input_signature else lambda: traced

    def call(*arguments: Any) -> Any:
        if not tf.executing_eagerly():
            return traced(*arguments)
        run = function if _is_late and next(calls) < _EAGER_CALLS else concrete()
        return run(*(map(_converted, arguments, input_signature) if input_signature else arguments))

    return call


def graph_of(*input_signature: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """`graph` as a decorator."""
    return lambda function: graph(function, input_signature)


def _converted(argument: Any, spec: Any) -> Any:
    return tf.convert_to_tensor(argument, spec.dtype) if isinstance(spec, tf.TensorSpec) else argument
