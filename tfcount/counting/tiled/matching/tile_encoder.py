"""All that is stored of a tile: DINOv2's patches, each with a small picture of itself."""

from pathlib import Path

import tensorflow as tf

from tfcount.backbones import dinov2
from tfcount.backbones.checkpoint import PretrainedLayer
from tfcount.counting.tiled.matching.config import MatcherConfig
from tfcount.types import Tensor

PATCH_PIXELS = 6  # Along each side of that picture
COLOURS = 3 * PATCH_PIXELS**2


class TileEncoder(PretrainedLayer):
    """Pixels in 0-255, `(B, side, side, 3)`, to float16 `(B, patches, taps * width + COLOURS)`. Colours are in 0-1."""

    def __init__(self, config: MatcherConfig, backbone_dir: Path | None = None) -> None:
        super().__init__(autocast=False, name="tile_encoder")
        files = dinov2.fetch(config.backbone, config.backbone_revision, backbone_dir)
        self.tower = dinov2.Dinov2Tower(files, config.image_size, config.taps)
        self.trainable, self.built = False, True

    def call(self, pixels: Tensor, xla: bool = False, precision: str = "float32") -> Tensor:
        grid = self.tower.grid
        small = tf.image.resize(pixels, (grid * PATCH_PIXELS,) * 2, antialias=True) / 255
        colours = tf.reshape(tf.nn.space_to_depth(small, PATCH_PIXELS), (-1, grid**2, COLOURS))
        return tf.cast(tf.concat([self.tower(pixels, xla=xla, precision=precision), colours], -1), tf.float16)
