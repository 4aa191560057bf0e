"""Whether a noun is a name for what a photograph shows. The detector counts any tray of things under most names."""

from pathlib import Path

import tensorflow as tf

from tfcount.backbones import hub
from tfcount.backbones.checkpoint import Checkpoint
from tfcount.backbones.siglip import SiglipText, SiglipTower
from tfcount.counting.tiled.matching.config import MatcherConfig
from tfcount.types import Tensor

FILES = ("config.json", "tokenizer.json", "model.safetensors")
SIDE = 224


class NameCheck(tf.Module):
    """SigLIP. The product of an image's code and a noun's is their logit."""

    def __init__(self, config: MatcherConfig, backbone_dir: Path | None = None) -> None:
        super().__init__()
        files = Checkpoint(hub.fetch_another(config.name_backbone, config.name_revision, FILES, backbone_dir))
        self.image_tower, self.text_tower = SiglipTower(files, SIDE), SiglipText(files)

    def image_code(self, pixels: Tensor, xla: bool = False, precision: str = "float32") -> Tensor:
        """Takes `(B, SIDE, SIDE, 3)`."""
        codes = self.image_tower(tf.cast(pixels, tf.float32), xla=xla, precision=precision)["image_code"]
        return tf.pad(tf.math.l2_normalize(codes, axis=-1), ((0, 0), (0, 1)), constant_values=1)

    def name_code(self, noun: Tensor) -> Tensor:
        """A plain "s" does as well as the true plural."""
        return self.text_tower(tf.strings.regex_replace("a photo of " + noun, "s?$", "s", replace_global=False))


def around(box: Tensor, sides: float, size: Tensor) -> Tensor:
    """Returns a window of so many of the box's sides, about its centre, and within a photograph of this `size`."""
    size, extent = tf.cast(size, tf.float32), box[2:] - box[:2]
    extent = tf.minimum(tf.maximum(tf.maximum(sides * tf.sqrt(tf.reduce_prod(extent)), extent), 24), size)
    corner = tf.clip_by_value((box[:2] + box[2:] - extent) / 2, 0, size - extent)
    return tf.cast(tf.concat([corner, tf.minimum(tf.math.ceil(corner + extent), size)], axis=0), tf.int32)
