"""The first blocks of DINOv2 (Oquab et al. 2023) in Keras, whose patches tell parts of small objects apart."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tfcount.backbones import hub
from tfcount.backbones.checkpoint import Checkpoint, PretrainedLayer, add_weight
from tfcount.backbones.transformer import ImageTransformer
from tfcount.errors import TfcountError
from tfcount.types import Tensor

FILES = ("config.json", "model.safetensors")
PIXEL_MEAN = 255 * np.array([0.485, 0.456, 0.406], np.float32)
_PIXEL_STD = 255 * np.array([0.229, 0.224, 0.225], np.float32)
# CLIP's names for a block's parts, and DINOv2's
_NAMES = {
    ".layers.": ".layer.",
    "layer_norm": "norm",
    "self_attn.q_proj": "attention.attention.query",
    "self_attn.k_proj": "attention.attention.key",
    "self_attn.v_proj": "attention.attention.value",
    "self_attn.out_proj": "attention.output.dense",
}
_LAYER_SCALES = {"attention.output.dense": "layer_scale1.lambda1", "mlp.fc2": "layer_scale2.lambda1"}


class _AsClip(Checkpoint):
    """Reads a block under CLIP's names, with each LayerScale folded into the dense layer before it."""

    def _read(self, name: str) -> np.ndarray:
        for theirs, own in _NAMES.items():
            name = name.replace(theirs, own)
        values = super()._read(name)
        for dense, scale in _LAYER_SCALES.items():
            if dense in name:
                return np.asarray((values.T * super()._read(name.partition(dense)[0] + scale)).T)
        return values


def fetch(backbone: str, revision: str, backbone_dir: Path | None = None) -> Checkpoint:
    return _AsClip(hub.fetch_another(backbone, revision, FILES, backbone_dir))


class Dinov2Tower(PretrainedLayer):
    """Pixels in 0-255, `(B, side, side, 3)`, to the patches after each of `taps`, `(B, patches, taps * width)`.

    `taps` count blocks from 1. Each one's output is layer-normalised, without a scale or an offset.
    """

    def __init__(self, checkpoint: Checkpoint, side: int, taps: Sequence[int], **kwargs: Any) -> None:
        super().__init__(name="dinov2", **kwargs)
        shape = checkpoint.config | {"num_hidden_layers": max(taps)}
        self.patch_size, self.width, self._taps = shape["patch_size"], shape["hidden_size"], np.array(taps)
        if side % self.patch_size:
            raise TfcountError(f"image_size must be a multiple of {self.patch_size}, not {side}.")
        self.grid = side // self.patch_size
        kernel = checkpoint.array("embeddings.patch_embeddings.projection.weight")
        positions = checkpoint.array("embeddings.position_embeddings")[0]
        trained = positions[1:].reshape(2 * [round((len(positions) - 1) ** 0.5)] + [-1])
        biases = tf.image.resize(trained, (self.grid, self.grid), "bicubic").numpy().reshape(self.grid**2, -1)
        biases += checkpoint.array("embeddings.patch_embeddings.projection.bias")
        self.patch_kernel = add_weight(self, kernel.transpose(2, 3, 1, 0).reshape(-1, self.width), "patch_kernel")
        self.patch_biases = add_weight(self, biases, "patch_biases")
        self.class_token = add_weight(self, checkpoint.array("embeddings.cls_token")[0, 0] + positions[0], "class")
        self.transformer = ImageTransformer(checkpoint, "encoder", shape, self.grid**2 + 1, activation=_gelu)
        self.trainable, self.built = False, True

    def call(self, pixels: Tensor, xla: bool = False, precision: str = "float32") -> Tensor:
        """`xla` and `precision` are `ImageTransformer`'s."""
        rows = (tf.cast(pixels, tf.float32) - PIXEL_MEAN) / _PIXEL_STD
        rows = tf.reshape(rows, (-1, self.grid, self.patch_size, self.grid, self.patch_size * 3))
        patches = tf.reshape(tf.transpose(rows, (0, 1, 3, 2, 4)), (-1, self.grid**2, self.patch_size**2 * 3))
        tokens = tf.matmul(patches, self.patch_kernel) + self.patch_biases
        tokens, tapped = tf.concat([tf.zeros_like(tokens[:, :1]) + self.class_token, tokens], axis=1), []
        for first, last in zip([0, *self._taps], self._taps, strict=False):
            tokens = self.transformer(tokens, xla=xla, precision=precision, blocks=slice(first, last))
            centred = tokens[:, 1:] - tf.reduce_mean(tokens[:, 1:], -1, keepdims=True)
            tapped.append(centred * tf.math.rsqrt(tf.reduce_mean(tf.square(centred), -1, keepdims=True) + 1e-6))
        return tf.concat(tapped, axis=-1)


def _gelu(values: Tensor) -> Tensor:
    return tf.nn.gelu(values, approximate=False)
