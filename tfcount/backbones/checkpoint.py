"""Reads a Hugging Face model folder into Keras weights."""

import json
from pathlib import Path
from typing import Any

import keras
import numpy as np
import safetensors
import tensorflow as tf

from tfcount.backbones import preload
from tfcount.errors import TfcountError, first_line
from tfcount.types import Tensor


class PretrainedLayer(keras.layers.Layer):
    """A layer whose weights come from a `Checkpoint`. A `.keras` file names that, and does not hold them."""

    def save_own_variables(self, store: Any) -> None:
        pass

    def load_own_variables(self, store: Any) -> None:
        pass


class Untracked(tf.Module):
    """Holds layers where Keras does not look, so that it neither trains nor stores them."""

    def __init__(self, **layers: keras.layers.Layer) -> None:
        super().__init__()
        for name, layer in layers.items():
            setattr(self, name, layer)


class Checkpoint:
    """A folder that holds `config.json` and `model.safetensors`. Tensors are read as layers ask for them."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        try:
            self.config: dict[str, Any] = json.loads((folder / "config.json").read_bytes())
            self._open()
        except (OSError, ValueError, safetensors.SafetensorError) as error:
            raise TfcountError(
                f"{folder}: cannot read the backbone's weights ({first_line(error)}). Download them again."
            ) from error

    def array(self, *names: str) -> np.ndarray:
        """The named tensors, end to end."""
        if len(names) == 1:
            return self._read(names[0])
        parts = [self._read(name) for name in names]
        return np.concatenate(parts, out=preload.aligned((sum(map(len, parts)), *parts[0].shape[1:])))

    def _open(self) -> Any:
        """It is opened for each tensor. While it is mapped, all that was read counts against the process's memory."""
        return safetensors.safe_open(self.folder / "model.safetensors", framework="numpy")

    def _read(self, name: str) -> np.ndarray:
        if (ready := preload.take(self.folder, name)) is not None:
            return ready
        try:
            return np.asarray(self._open().get_tensor(name), np.float32)
        except safetensors.SafetensorError as error:
            raise TfcountError(f"{self.folder}: model.safetensors has no tensor {name}.") from error

    def weight(self, layer: keras.layers.Layer, *names: str) -> keras.Variable:
        """Gives `layer` a weight that holds the named tensors, end to end."""
        return add_weight(layer, self.array(*names), names[0], is_spare=True)

    def kernel(self, layer: keras.layers.Layer, *names: str) -> keras.Variable:
        """Does the same for dense kernels, which PyTorch stores as (outputs, inputs)."""
        return add_weight(layer, self.array(*(f"{name}.weight" for name in names)).T, f"{names[0]}.weight")


def _as_tensor(value: np.ndarray, is_spare: bool) -> Tensor:
    """In float32, with at most one copy where `tf.constant` would make two."""
    if not (is_spare and value.flags.c_contiguous and value.ctypes.data % preload.ALIGNMENT == 0):
        value, given = preload.aligned(value.shape), value
        value[...] = given
    return tf.experimental.dlpack.from_dlpack(value.__dlpack__())


def add_weight(
    layer: keras.layers.Layer, value: Any, name: str | None = None, is_spare: bool = False
) -> keras.Variable:
    """Gives `layer` a weight that starts at `value`, and may take its memory if it `is_spare`."""
    waiting = [_as_tensor(np.asarray(value), is_spare)]  # Handed over, so that nothing keeps a second copy
    return layer.add_weight(shape=tuple(value.shape), initializer=lambda shape, dtype: waiting.pop(), name=name)
