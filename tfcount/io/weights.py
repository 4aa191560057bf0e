"""Writes and reads named Keras variables as a safetensors file, which holds no code."""

from __future__ import annotations

import itertools
import json
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import safetensors
import safetensors.numpy

from tfcount.errors import TfcountError, first_line
from tfcount.io import paths, storage

if TYPE_CHECKING:
    import keras

# Keras numbers unnamed layers anew in each process, so below a layer with this name, weights go by their order.
BY_POSITION = "own_head"


def named_weights(layer: keras.layers.Layer) -> dict[str, keras.Variable]:
    """Returns the weights by their paths from `layer` down, which do not depend on what `layer` was built inside."""
    marker = f"{layer.name}/"
    named, positions = {}, itertools.count()
    for weight in layer.weights:
        before, is_positional, _ = weight.path.partition(f"/{BY_POSITION}/")
        path = f"{before}/{BY_POSITION}/{next(positions)}" if is_positional else weight.path
        named[marker + path.rpartition(marker)[2]] = weight
    if len(named) != len(layer.weights):
        raise ValueError(f"Two weights of {layer.name} have the same path. Give its layers distinct names.")
    return named


def write(path: Path, variables: Mapping[str, keras.Variable], notes: Any = None) -> None:
    """`notes` is any JSON value to keep with the variables."""
    arrays = {name: np.array(variable.numpy(), order="C") for name, variable in variables.items()}
    metadata = {"tfcount": json.dumps({"crc32": _checksum(arrays), "notes": notes})}
    with storage.atomic_file(path) as temporary:
        temporary.write_bytes(safetensors.numpy.save(arrays, metadata))


def restore(path: Path, variables: Mapping[str, keras.Variable], may_grow: Sequence[keras.Variable] = ()) -> Any:
    """Assigns all of `variables` or none, and returns the file's notes. Those in `may_grow` keep their further rows."""
    try:
        with paths.local_copy(path) as local, safetensors.safe_open(local, framework="numpy") as file:
            arrays = {name: file.get_tensor(name) for name in list(file.keys())}
            description = json.loads(file.metadata()["tfcount"])
    except (OSError, KeyError, TypeError, ValueError, safetensors.SafetensorError) as error:
        raise TfcountError(f"{path}: missing or damaged ({first_line(error)}).") from error
    if description.get("crc32") != _checksum(arrays):
        raise TfcountError(f"{path}: damaged (its checksum is wrong).")
    for name, variable in variables.items():
        if name in arrays and any(variable is other for other in may_grow):
            arrays[name] = np.concatenate([arrays[name], variable.numpy()[len(arrays[name]) :]])
        stored = arrays[name].shape if name in arrays else "missing"
        if stored != tuple(variable.shape):
            raise TfcountError(f"{path}: {name} is {stored}, but the config needs {tuple(variable.shape)}.")
    for name, variable in variables.items():
        variable.assign(arrays[name])
    return description["notes"]


def _checksum(arrays: Mapping[str, np.ndarray]) -> int:
    checksum = 0
    for name in sorted(arrays):
        checksum = zlib.crc32(arrays[name].tobytes(), checksum)
    return checksum
