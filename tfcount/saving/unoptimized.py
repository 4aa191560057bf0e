"""Keeps TensorFlow's graph optimiser out of a large function with much control flow.

It would spend minutes on a tiled counter's at each start of a server, to save milliseconds on an answer.
"""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

_NOT_INLINED, _NAME = "_noinline", "unoptimized"


@contextlib.contextmanager
def calls() -> Iterator[None]:
    """A function that is called here, or whose call is traced here, runs as it is."""
    before = tf.config.optimizer.get_experimental_options().get("disable_meta_optimizer", False)
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
    try:
        yield
    finally:
        tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": before})


def graph(function: Callable[..., Any], input_signature: Any = None) -> Callable[..., Any]:
    """Returns a `tf.function` that stays apart from the graph which calls it."""

    def unoptimized(*arguments: Any) -> Any:
        return function(*arguments)

    traced = tf.function(unoptimized, input_signature, autograph=False, experimental_attributes={_NOT_INLINED: True})

    def call(*arguments: Any) -> Any:
        with calls():
            return traced(*arguments)

    return call


def mark(saved_model: Path) -> None:
    """The optimiser would still go through the branches of such a function one by one. Only the file can say not to."""
    content = SavedModel.FromString((file := saved_model / "saved_model.pb").read_bytes())
    functions = {own.signature.name: own for own in content.meta_graphs[0].graph_def.library.function}
    waiting, seen = [name for name, own in functions.items() if _NOT_INLINED in own.attr and _NAME in name], set()
    while waiting:
        if (name := waiting.pop()) in functions and name not in seen:
            seen.add(name)
            functions[name].attr["_tf_data_function"].b = True  # The optimiser passes over these.
            waiting += [value.func.name for node in functions[name].node_def for value in node.attr.values()]
    if seen:
        file.write_bytes(content.SerializeToString(deterministic=True))
        (saved_model / "fingerprint.pb").unlink(missing_ok=True)  # It is optional, and has the old checksum.
