"""A matcher's head. Convolutions over maps of likeness propose objects' centres, and IRLC picks among them."""

from typing import Any, TypedDict

import keras
import numpy as np
import tensorflow as tf

from tfcount.counting.tiled.matching import exemplars as pooled
from tfcount.counting.tiled.matching import likeness
from tfcount.counting.tiled.matching.config import MatcherConfig
from tfcount.counting.tiled.matching.exemplars import Exemplars, Tiles
from tfcount.counting.tiled.matching.tile_encoder import COLOURS, PATCH_PIXELS
from tfcount.io.weights import named_weights
from tfcount.layers import IRLC
from tfcount.types import Tensor

CELLS = 2  # Along a patch's side, in the map of centres
NO_REGION = -20.0  # The margin of padding
_SPACES, _SPACE_UNITS, _OWN_UNITS, _BLOCKS, _PICK_UNITS = 3, 32, 16, 4, 24
_LEAST_LOGIT = -4.0  # A cell with a lower logit is no region.
_REACH = 1.5  # Regions interact within this many of the examples' sides.


class Centres(TypedDict):
    """The dense stage's maps, each `(B, cells, ...)` in reading order."""

    logits: Tensor  # That an object's centre is in the cell
    shapes: Tensor  # Its centre's offset from the cell's, and its log-size, in the examples' sides
    states: Tensor
    below_peak: Tensor  # How much higher the best logit among the cell and its neighbours is


class RegionPicks(TypedDict):
    """A tile's regions, each `(B, N, ...)`."""

    cells: Tensor  # int32
    boxes: Tensor  # In 0-1 of the tile
    margins: Tensor  # The log-odds of being a further object: against stopping, when it was picked or else at the end
    is_picked: Tensor
    order: Tensor  # The step at which it was picked, and N for the others
    rollouts: Tensor  # IRLC's, `(B, 1 + samples, 4)`


class CentresHead(keras.layers.Layer):
    """Stored heads were trained with this module's constants and with `likeness`. One that differs needs a new name."""

    def __init__(self, config: MatcherConfig, backbone_width: int, name: str = "matcher") -> None:
        super().__init__(autocast=False, name=name)
        self._taps, self._dropout, units, fine = len(config.taps), config.dropout, config.units, config.units // 2
        self.width = width = self._taps * config.components
        self.centre = self.add_weight((self._taps, 1, backbone_width), "zeros", trainable=False, name="centre")
        shape = (self._taps, backbone_width, config.components)
        self.components = self.add_weight(shape, "zeros", trainable=False, name="components")

        def dense(name: str, inputs: int, outputs: int, **options: Any) -> keras.layers.Layer:
            (layer := keras.layers.Dense(outputs, name=name, **options)).build((None, inputs))
            return layer

        def convolution(name: str, inputs: int, outputs: int) -> keras.layers.Layer:
            (layer := keras.layers.Conv2D(outputs, 3, padding="same", name=name)).build((None, None, None, inputs))
            return layer

        self.spaces = dense("spaces", width, _SPACES * _SPACE_UNITS, use_bias=False)
        self.own = dense("own", width, _OWN_UNITS, use_bias=False)
        self.hide = keras.layers.Dropout(config.dropout, (None, 1, 1, 1), name="hide")
        maps = (self._taps + _SPACES) * likeness.PER_SPACE + pooled.PARTS + _OWN_UNITS
        self.mix = dense("mix", maps, units)
        self.condition = dense("condition", likeness.OF_SHAPE, 2 * units + fine, kernel_initializer="zeros")
        self.blocks = [convolution(f"block{at}", units, units) for at in range(_BLOCKS)]
        self.spread = dense("spread", units, CELLS**2 * fine)
        self.stem = convolution("stem", 4 * (PATCH_PIXELS // CELLS) ** 2, fine // 2)
        self.join = dense("join", fine // 2, fine)
        self.fine = [convolution(f"fine{at}", fine, fine) for at in range(2)]
        prior = keras.initializers.Constant(np.array([-3.0, 0, 0, 0, 0]))
        self.predict = dense("predict", fine, 5, kernel_initializer="zeros", bias_initializer=prior)
        self.scorer = dense("scorer", fine + 5, _PICK_UNITS)
        self.irlc = IRLC(config.max_count, samples=3, interaction_units=12, name="irlc")
        self.irlc.build(
            (None, None, _PICK_UNITS + 1), boxes_shape=(None, None, 4), pair_features_shape=(None,) * 3 + (3,)
        )
        # IRLC starts as a threshold on the dense stage's logit, which is the last of its inputs.
        self.irlc.to_logit.kernel.assign(2 * np.eye(_PICK_UNITS + 1)[:, -1:])
        self.irlc.stop_logit.assign(-0.5)
        self.irlc.interactions.output_kernel.assign(0.02 * self.irlc.interactions.output_kernel)
        self.built = True

    @property
    def tuned_weights(self) -> list[keras.Variable]:
        """The weights that a lesson changes, in an order that depends on their names alone."""
        return [own for name, own in sorted(named_weights(self).items()) if name.count("/") > 1]

    def set_up(self, encoded: np.ndarray) -> None:
        """Finds each tap's principal components among some patches, and half whitens them."""
        taps = np.moveaxis(encoded[:, :-COLOURS].astype(np.float64).reshape(len(encoded), self._taps, -1), 1, 0)
        self.centre.assign(taps.mean(axis=1, keepdims=True))
        variances, vectors = np.linalg.eigh(np.stack([np.cov(tap.T) for tap in taps]))
        kept = slice(-self.components.shape[-1], None)
        variances, vectors = np.maximum(variances[:, None, kept], 1e-6), vectors[..., kept]
        scales = variances**-0.25 / np.sqrt(np.sqrt(variances).mean(axis=-1, keepdims=True))
        self.components.assign(vectors * np.sign(vectors.sum(axis=1, keepdims=True)) * scales)

    def describe(self, encoded: Tensor) -> Tiles:
        """Takes what `TileEncoder` gave. It does not depend on the exemplars."""
        grid, encoded = round(encoded.shape[1] ** 0.5), tf.cast(encoded, tf.float32)
        taps = tf.transpose(tf.reshape(encoded[..., :-COLOURS], (-1, self._taps, self.centre.shape[-1])), (1, 0, 2))
        features = tf.transpose(tf.matmul(taps - self.centre, self.components), (1, 0, 2))
        return {
            "features": tf.reshape(features, (-1, grid, grid, self._taps * self.components.shape[-1])),
            "pixels": tf.nn.depth_to_space(
                tf.reshape(encoded[..., -COLOURS:], (-1, grid, grid, COLOURS)), PATCH_PIXELS
            ),
        }

    def call(
        self, tiles: Tiles, exemplars: Exemplars, regions: int, training: bool = False, samples: bool = False
    ) -> tuple[Centres, RegionPicks]:
        """`regions` is how many IRLC picks among. `samples` also draws its rollouts, for the self-critical loss."""
        centres = self._centres(tiles, exemplars, training)
        return centres, self._picks(centres, pooled.typical_side(exemplars)[:, None, None], regions, samples)

    def _centres(self, tiles: Tiles, exemplars: Exemplars, training: bool) -> Centres:
        features, parts, units = tiles["features"], exemplars["parts"], self.mix.units
        learned, learned_parts = (tf.cast(self.spaces(own), tf.float32) for own in (features, parts))
        maps = [
            likeness.in_spaces(features, parts, exemplars, self._taps),
            likeness.in_spaces(learned, learned_parts, exemplars, _SPACES),
            likeness.to_parts(learned[..., :_SPACE_UNITS], learned_parts[..., :_SPACE_UNITS], exemplars),
            tf.cast(self.hide(self.own(features), training=training), tf.float32) * (1 - self._dropout * training),
        ]
        shift, gain, fine_gain = tf.split(
            self.condition(likeness.of_shape(exemplars))[:, None, None], (units, units, -1), -1
        )
        coarse = tf.nn.relu(self.mix(tf.concat(maps, axis=-1)) + shift)
        for first, second in zip(self.blocks[::2], self.blocks[1::2], strict=True):
            coarse += second(tf.nn.relu(first(coarse) * (1 + gain)))
        colours = tf.nn.space_to_depth(likeness.in_colour(tiles["pixels"], exemplars), PATCH_PIXELS // CELLS)
        fine = tf.nn.depth_to_space(self.spread(tf.nn.relu(coarse)), CELLS) + self.join(tf.nn.relu(self.stem(colours)))
        fine = tf.nn.relu(fine + self.fine[1](tf.nn.relu(self.fine[0](tf.nn.relu(fine)) * (1 + fine_gain))))
        outputs = tf.cast(self.predict(fine), tf.float32)
        logits, cells = tf.stop_gradient(outputs[..., :1]), fine.shape[1] ** 2
        below_peak = tf.nn.max_pool2d(logits, 3, 1, "SAME") - logits
        mass = 9 * tf.nn.avg_pool2d(tf.sigmoid(logits), 3, 1, "SAME")
        sizes = tf.stop_gradient(tf.reduce_mean(outputs[..., 3:], -1, keepdims=True))
        facts = [tf.cast(below_peak > 0, tf.float32), below_peak, tf.math.log(mass + 0.02), sizes, logits / 2]
        states = tf.concat([tf.cast(fine, tf.float32), *facts], -1)
        return {
            "logits": tf.reshape(outputs[..., 0], (-1, cells)),
            "shapes": tf.reshape(outputs[..., 1:], (-1, cells, 4)),
            "states": tf.reshape(states, (-1, cells, states.shape[-1])),
            "below_peak": tf.reshape(below_peak, (-1, cells)),
        }

    def _picks(self, centres: Centres, side: Tensor, regions: int, samples: bool) -> RegionPicks:
        # A cell beside a peak may be a second object, so it is put back and not ruled out.
        ranks = tf.stop_gradient(centres["logits"]) - 1.5 * tf.sign(centres["below_peak"]) - 2 * centres["below_peak"]
        ranks, cells = tf.math.top_k(ranks, min(regions, ranks.shape[1]))
        if ranks.shape[0] in (None, 1):  # Training's shapes are fixed. Otherwise padding would be most of the work.
            number = tf.maximum(tf.reduce_max(tf.math.count_nonzero(ranks > _LEAST_LOGIT, 1, dtype=tf.int32)), 1)
            ranks, cells = ranks[:, :number], cells[:, :number]
        mask, boxes = ranks > _LEAST_LOGIT, tf.stop_gradient(boxes_at(centres["shapes"], cells, side))
        states = tf.gather(centres["states"], cells, batch_dims=1)
        scores = tf.concat([tf.cast(tf.nn.relu(self.scorer(states)), tf.float32), states[..., -1:]], -1)
        across, down = tf.unstack((boxes[..., :2] + boxes[..., 2:]) / 2 / side, 2, axis=-1)
        distances = tf.square(across[..., None] - across[:, None]) + tf.square(down[..., None] - down[:, None])
        nearness = tf.stack([2 / (1 + distances / reach**2) for reach in (0.15, 0.35, 0.8)], axis=-1)
        is_near = distances < _REACH**2
        options = {"region_mask": mask, "pair_features": nearness, "interacting": is_near, "max_count": regions}
        picked = self.irlc(scores, boxes=boxes, **options, training=samples)
        is_pick = tf.cast(picked["indices"][..., None] == tf.range(tf.shape(cells)[1]), tf.int32)
        order = regions + tf.reduce_sum(is_pick * (tf.range(regions) - regions)[:, None], axis=1)
        earlier = tf.where(order[..., None] < order[:, None], picked["interactions"], 0.0)
        margins = picked["logits"][:, :-1] - picked["logits"][:, -1:] + tf.reduce_sum(earlier, axis=1)
        return {
            "cells": cells,
            "boxes": boxes,
            "margins": tf.where(mask, margins, NO_REGION),
            "is_picked": order < regions,
            "order": order,
            "rollouts": picked["rollouts"],
        }


def boxes_at(shapes: Tensor, cells: Tensor, side: Tensor) -> Tensor:
    """Returns the boxes that some `cells (B, N)` predict. `side (B, 1, 1)` is the examples'."""
    grid, own = round(shapes.shape[1] ** 0.5), tf.gather(shapes, cells, batch_dims=1)
    centres = (tf.cast(tf.stack([cells % grid, cells // grid], -1), tf.float32) + 0.5) / grid + own[..., :2] * side
    sizes = tf.exp(tf.clip_by_value(own[..., 2:], -3, 3)) * side
    return tf.concat([centres - sizes / 2, centres + sizes / 2], axis=-1)
