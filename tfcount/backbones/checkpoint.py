"""Reads a Hugging Face model folder into Keras weights."""

import json
from pathlib import Path
from typing import Any

import keras
import numpy as np
import safetensors

from tfcount.errors import TfcountError, first_line


class Checkpoint:
    """A folder that holds `config.json` and `model.safetensors`. Tensors are read as layers ask for them."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        try:
            self.config: dict[str, Any] = json.loads((folder / "config.json").read_bytes())
            self._tensors = safetensors.safe_open(folder / "model.safetensors", framework="numpy")
        except (OSError, ValueError, safetensors.SafetensorError) as error:
            raise TfcountError(
                f"{folder}: cannot read the backbone's weights ({first_line(error)}). Download them again."
            ) from error

    def array(self, name: str) -> np.ndarray:
        try:
            return np.asarray(self._tensors.get_tensor(name), np.float32)
        except safetensors.SafetensorError as error:
            raise TfcountError(f"{self.folder}: model.safetensors has no tensor {name}.") from error

    def weight(self, layer: keras.layers.Layer, *names: str) -> keras.Variable:
        """Gives `layer` a weight that holds the named tensors, end to end."""
        return add_weight(layer, np.concatenate([self.array(name) for name in names]))

    def kernel(self, layer: keras.layers.Layer, *names: str) -> keras.Variable:
        """The same for dense kernels, which PyTorch stores as (outputs, inputs)."""
        stacked = np.concatenate([self.array(f"{name}.weight") for name in names])
        return add_weight(layer, keras.ops.transpose(stacked))


def add_weight(layer: keras.layers.Layer, value: Any) -> keras.Variable:
    """Gives `layer` a weight that starts at `value`."""
    weight = layer.add_weight(shape=tuple(value.shape), initializer="zeros")
    weight.assign(value)
    return weight
