"""The captioner's backbones: SigLIP, VGG-16 from `keras.applications`, and ResNets and DINOv2 from keras-hub."""

import contextlib
import logging
import os
import sys
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from tfcount.backbones import hardware, hub
from tfcount.backbones.checkpoint import Checkpoint
from tfcount.backbones.siglip import SiglipTower
from tfcount.captioning.config import CaptionerConfig
from tfcount.errors import TfcountError, first_line
from tfcount.images.colours import colour_map
from tfcount.io import storage
from tfcount.types import Encoding, Tensor

VGG = "vgg16"
VGG_FILE = "vgg16_weights_tf_dim_ordering_tf_kernels.h5"
FILES = ("config.json", "model.safetensors")

_IMAGENET_MEAN = 255 * np.array([0.485, 0.456, 0.406], np.float32)
_IMAGENET_STD = 255 * np.array([0.229, 0.224, 0.225], np.float32)
_MIN_IMAGE_SIZE = 32

_log = logging.getLogger(__name__)


def is_siglip(backbone: str) -> bool:
    """A folder says what it holds, and a name on the Hub is taken at its word."""
    file = Path(backbone).expanduser() / "config.json"
    kind = storage.read_json(file, dict).get("model_type", backbone) if file.is_file() else backbone
    return "siglip" in str(kind).lower()


def precision_for(config: CaptionerConfig, asked: str | None = None) -> str:
    """Is `hardware.precision_for`, for a backbone that heeds it."""
    precision = hardware.precision_for(config, asked)
    if is_siglip(config.backbone):
        return precision
    if (asked or config.wanted_precision) not in ("auto", "float32"):
        _log.warning(
            "%s computes in float32. Of the captioners' backbones, only SigLIP takes another.", config.backbone
        )
    return "float32"


class ImageEncoder(keras.layers.Layer):
    """Turns pixels in 0-255, `(B, input_size, input_size, 3)`, into an `Encoding`.

    The code is SigLIP's embedding, VGG-16's penultimate layer, DINOv2's class token, or the mean of a ResNet's map.
    Batch normalisation always uses its stored statistics, so that no image depends on its batch. With a
    `colour_weight`, each cell of the map also has its colour histogram, at that length. With a `map_scale`, the code
    comes from a pass at `image_size`, and the map from one at the full size.

    Attributes:
        next_convolution: The 3x3 convolution that follows the cut, if there is one.
    """

    def __init__(self, config: CaptionerConfig, backbone_dir: Path | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if config.image_size < _MIN_IMAGE_SIZE:
            raise TfcountError(f"image_size must be at least {_MIN_IMAGE_SIZE}, not {config.image_size}.")
        self.is_vgg, self.cut, self.next_convolution = config.backbone == VGG, config.cut, None
        self.colour_weight, self.map_cells, self.map_scale = config.colour_weight, config.map_cells, config.map_scale
        if self.is_vgg:
            vgg = _vgg(config, backbone_dir)
            self.network = keras.Model(vgg.input, [vgg.get_layer(name).output for name in (config.cut, "fc2")])
            if config.cut == "block5_conv2":
                self.next_convolution = vgg.get_layer("block5_conv3")
        else:
            self.network = _from_hub(config, backbone_dir)
        if not config.pretrained:
            _randomize(self.network)
        self.built = True
        pixels = tf.TensorSpec((None, config.input_size, config.input_size, 3))
        specs = tf.function(self.call, autograph=False).get_concrete_function(pixels).structured_outputs
        self.map_shape, self.code_shape = tuple(specs["feature_map"].shape[1:]), tuple(specs["image_code"].shape[1:])

    def call(self, pixels: Tensor, xla: bool = False, precision: str = "float32") -> Encoding:
        """SigLIP alone heeds `xla` and `precision`."""
        if isinstance(self.network, SiglipTower):
            outputs = self.network(ops.cast(pixels, "float32"), xla=xla, precision=precision)
        elif self.map_scale > 1:
            outputs = self._run_twice(ops.cast(pixels, "float32"))
        else:
            outputs = self._run_network(ops.cast(pixels, "float32"))
        if self.map_cells:
            outputs["feature_map"] = _averaged(outputs["feature_map"], self.map_cells)
        if self.colour_weight:
            colours = self.colour_weight * colour_map(pixels, outputs["feature_map"].shape[1])
            outputs["feature_map"] = ops.concatenate([outputs["feature_map"], colours], axis=-1)
        return outputs

    def _run_twice(self, pixels: Tensor) -> Encoding:
        code = self._run_network(ops.average_pool(pixels, self.map_scale))["image_code"]
        if not self.is_vgg:
            return {"feature_map": self._run_network(pixels)["feature_map"], "image_code": code}
        values = keras.applications.vgg16.preprocess_input(pixels)
        for layer in self.network.layers[1:]:  # The dense layers after the cut take one size only.
            values = layer(values)
            if layer.name == self.cut:
                break
        return {"feature_map": values, "image_code": code}

    def _run_network(self, pixels: Tensor) -> Encoding:
        if self.is_vgg:
            feature_map, code = self.network(keras.applications.vgg16.preprocess_input(pixels), training=False)
            return {"feature_map": feature_map, "image_code": code}
        pixels = (pixels - _IMAGENET_MEAN) / _IMAGENET_STD
        if len(self.network.output.shape) == 4:
            feature_map = self.network(pixels, training=False)
            return {"feature_map": feature_map, "image_code": ops.mean(feature_map, axis=(1, 2))}
        tokens, side = self.network({"images": pixels}, training=False), pixels.shape[1] // self.network.patch_size
        feature_map = ops.reshape(tokens[:, -(side**2) :], (-1, side, side, tokens.shape[-1]))
        return {"feature_map": feature_map, "image_code": tokens[:, 0]}


def _averaged(feature_map: Tensor, cells: int) -> Tensor:
    side = feature_map.shape[1]
    if cells >= side:
        return feature_map
    in_cell = np.eye(cells, dtype="f")[np.arange(side) * cells // side]
    means = ops.cast(in_cell / in_cell.sum(axis=0), feature_map.dtype)
    return ops.einsum("bywc,wx->byxc", ops.einsum("bhwc,hy->bywc", feature_map, means), means)


def _vgg(config: CaptionerConfig, backbone_dir: Path | None) -> keras.Model:
    if not config.pretrained:
        return keras.applications.VGG16(weights=None, input_shape=(config.image_size, config.image_size, 3))
    if config.image_size != 224:
        raise TfcountError(f"VGG-16's pretrained weights need image_size=224, not {config.image_size}.")
    folder = hub.named_folder(VGG, [VGG_FILE], backbone_dir)
    try:
        with contextlib.redirect_stdout(sys.stderr):  # Keras reports its download on standard output.
            return keras.applications.VGG16(weights=os.fspath(folder / VGG_FILE) if folder else "imagenet")
    except Exception as error:  # Keras raises a bare Exception when the download fails.
        raise TfcountError(
            f"Cannot get VGG-16's weights ({first_line(error)}). Run again when online, or put {VGG_FILE} in a folder "
            "and name it with --backbone_dir. --config.pretrained=False runs with random weights."
        ) from error


def _from_hub(config: CaptionerConfig, backbone_dir: Path | None) -> keras.Model:
    folder = hub.fetch(config.backbone, config.backbone_revision, FILES, backbone_dir)
    description = storage.read_json(folder / "config.json", dict)
    if description.get("model_type") == "siglip":
        return SiglipTower(Checkpoint(folder), config.image_size)
    import keras_hub  # SigLIP does without its import time.

    kind = str(description.get("model_type") or description.get("architecture"))
    if not kind.startswith("dinov2") and not str(description.get("architecture")).startswith("resnet"):
        raise TfcountError(
            f"{folder}: holds a model of the kind {kind}, not a SigLIP, a DINOv2 or one of timm's ResNets. To keep "
            f"several backbones in one folder, put this one's files in its subfolder {Path(config.backbone).name}."
        )
    if config.image_size % description.get("patch_size", 1):
        raise TfcountError(f"image_size must be a multiple of {description['patch_size']}, not {config.image_size}.")
    side = config.image_size if config.map_scale == 1 else None
    try:
        return keras_hub.models.Backbone.from_preset(os.fspath(folder), config.pretrained, image_shape=(side, side, 3))
    except Exception as error:  # The types of keras-hub and safetensors
        raise TfcountError(
            f"{folder}: cannot read the backbone's weights ({first_line(error)}). Download them again."
        ) from error


def _randomize(network: keras.Model) -> None:
    """The same weights in every process, so that stored features still fit. He's scale keeps the signal alive."""
    random = np.random.default_rng(0)
    for weight in network.weights:
        if len(weight.shape) > 1:
            scale = np.float32(np.sqrt(2 / np.prod(weight.shape[:-1])))
            weight.assign(scale * random.standard_normal(weight.shape, np.float32))
