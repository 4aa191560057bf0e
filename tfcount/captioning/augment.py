"""Random flips and crops, of images and of the boxes on them."""

from typing import NamedTuple

import tensorflow as tf

from tfcount.types import Tensor

DRAWS = 5


class Views(NamedTuple):
    """The part of each image that starts at `corner` and has `extent`, both `(..., 2)` in 0-1, perhaps mirrored."""

    is_mirrored: Tensor
    corner: Tensor
    extent: Tensor

    @classmethod
    def of(cls, draws: Tensor, flip: bool, crop: float) -> "Views":
        """Mirrors half of the images if `flip`, and cuts up to the share `crop` from the width and from the height."""
        draws = tf.cast(draws, tf.float32)
        cuts = crop * draws[..., 1:3]
        return cls(draws[..., 0] < 0.5 * flip, draws[..., 3:DRAWS] * cuts, 1 - cuts)

    def of_pixels(self, pixels: Tensor) -> Tensor:
        """Is for one view."""
        size = tf.cast(tf.shape(pixels)[1::-1], tf.float32)
        start, end = (
            tf.cast(v, tf.int32) for v in (size * self.corner, tf.math.ceil(size * (self.corner + self.extent)))
        )
        cut = pixels[start[1] : end[1], start[0] : end[0]]
        return tf.cond(self.is_mirrored, lambda: tf.reverse(cut, [1]), lambda: cut)

    def of_boxes(self, boxes: Tensor) -> Tensor:
        """Boxes `(..., N, 4)` in 0-1. One that falls outside its view is left without area."""
        corner, extent = (tf.concat([own, own], axis=-1)[..., None, :] for own in (self.corner, self.extent))
        x0, y0, x1, y1 = tf.unstack(boxes := tf.clip_by_value((boxes - corner) / extent, 0, 1), axis=-1)
        return tf.where(self.is_mirrored[..., None, None], tf.stack([1 - x1, y0, 1 - x0, y1], axis=-1), boxes)
