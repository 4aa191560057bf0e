"""What all signatures share: rows that fail without failing their batch, and the inputs of `from_regions`."""

import functools
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import tensorflow as tf

from tfcount.io import paths
from tfcount.layers import geometry
from tfcount.saving import unoptimized
from tfcount.types import Tensor

Outputs = Mapping[str, Tensor]


class Signature(NamedTuple):
    function: Callable[..., Outputs]
    inputs: list[tf.TensorSpec]


def strings(name: str, rank: int = 1) -> tf.TensorSpec:
    return tf.TensorSpec([None] * rank, tf.string, name)


def region_inputs(width: int) -> list[tf.TensorSpec]:
    return [
        tf.TensorSpec((None, None, width), tf.float32, "features"),
        tf.TensorSpec((None, None, 4), tf.float32, "boxes"),
        tf.TensorSpec((None, None), tf.bool, "region_mask"),
    ]


def check_regions(features: Tensor, boxes: Tensor, region_mask: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the mask of the real regions, and each row's error.

    TF Serving's batching pads a tensor with its own first value. That makes the mask true, but leaves a box no area.
    """
    is_finite = tf.reduce_all(tf.math.is_finite(features), -1) & tf.reduce_all(tf.math.is_finite(boxes), -1)
    is_real = region_mask & (geometry.areas(boxes) > 0)
    is_inside = tf.reduce_all((boxes > -0.5) & (boxes < 1.5), axis=-1)
    error = tf.where(tf.reduce_any(is_real, axis=1), "", "there is no region with an area.")
    error = tf.where(tf.reduce_any(is_real & ~is_inside, axis=1), "boxes must be in 0-1, not in pixels.", error)
    return is_real, tf.where(tf.reduce_any(region_mask & ~is_finite, axis=1), "a region is not finite.", error)


def where_no_error(error: Tensor, compute: Callable[[Tensor], Outputs], blanks: dict[str, Any]) -> Outputs:
    """Runs `compute` on the indices of the rows whose `error (B,)` is "". The others get `blanks`, each one row."""
    indices, batch = tf.cast(tf.where(error == ""), tf.int32), tf.shape(error)
    blank = {name: tf.repeat(tf.constant(value)[None], batch[0], axis=0) for name, value in blanks.items()}

    def fill_in() -> Outputs:
        computed = compute(indices[:, 0])
        return {
            name: tf.dynamic_stitch([tf.range(batch[0]), indices[:, 0]], [blank[name], computed[name]])
            for name in blank
        }

    filled = tf.cond(tf.size(indices) > 0, fill_in, lambda: blank)
    return {**{name: tf.ensure_shape(filled[name], blank[name].shape) for name in blank}, "error": error}


def backbone_graph(
    encode_image: Callable[..., Any], image_size: int, xla: bool, precision: str, in_parts: bool = True
) -> Callable[[Tensor], Any]:
    """Traced once for all signatures. XLA would compile for each batch size, so it gets one image at a time.

    `in_parts` compiles only what `encode_image` itself does, since XLA lacks some ops. It then rounds as in Python.
    """
    shape, xla = (image_size, image_size, 3), xla or precision != "float32"
    encode = functools.partial(encode_image, xla=xla, precision=precision)
    if not xla:
        return tf.function(encode, input_signature=[tf.TensorSpec((None, *shape), tf.uint8)], autograph=False)
    one = tf.function(
        lambda pixels: tf.nest.map_structure(lambda values: values[0], encode(pixels[None])),
        input_signature=[tf.TensorSpec(shape, tf.uint8)],
        autograph=False,
        jit_compile=None if in_parts else True,
    )
    outputs = tf.nest.map_structure(tf.TensorSpec.from_tensor, one.get_concrete_function().structured_outputs)
    return lambda batch: tf.map_fn(one, batch, fn_output_signature=outputs, parallel_iterations=1)


def save(signatures: Mapping[str, Signature], path: Path) -> None:
    """Tracks bare variables. With the Keras model itself, an export loads in Python but not in TF Serving.

    Keras's `ExportArchive` would do that too, but always adds a `serving_default`.
    """
    functions = {
        name: tf.function(function, inputs, autograph=False).get_concrete_function()
        for name, (function, inputs) in signatures.items()
    }
    module = tf.Module()
    module.weights = list({id(v): v for function in functions.values() for v in function.variables}.values())
    with paths.os_errors(path):
        tf.saved_model.save(
            module, str(path), functions, tf.saved_model.SaveOptions(experimental_custom_gradients=False)
        )
        unoptimized.mark(path)
