"""What a matcher's head minimises."""

from collections.abc import Mapping

import tensorflow as tf

from tfcount.counting.tiled.matching.head import NO_REGION, Centres, RegionPicks
from tfcount.losses import IRLCLoss
from tfcount.types import Tensor

_COUNT_POWER = 0.7  # A tile's losses are divided by its count to this power, so that crowded ones do not rule.
_SHAPE_WEIGHT, _LEAST_HEAT = 1.0, 0.3


def of_tiles(
    centres: Centres, picks: RegionPicks, labels: Mapping[str, Tensor], pick_weight: float, self_critical_weight: float
) -> dict[str, Tensor]:
    """`labels` are those of `episodes.labels`. Returns each tile's "loss" and its parts."""
    heat, logits, counts = labels["heat"], centres["logits"], labels["count"]
    scale, chances = (counts + 2) ** -_COUNT_POWER, tf.sigmoid(logits)
    # CenterNet's focal loss (Zhou et al. 2019)
    at_centres = tf.square(1 - chances) * tf.nn.softplus(-logits)
    elsewhere = tf.square(tf.square(1 - heat) * chances) * tf.nn.softplus(logits)
    near = tf.where(heat > _LEAST_HEAT, heat, 0.0)
    misfit = tf.reduce_sum(tf.abs(centres["shapes"] - labels["shapes"]), axis=-1)
    wrong = tf.nn.softplus(tf.where(are_right(picks, labels["objects"]), -picks["margins"], picks["margins"]))
    parts = {
        "centre_loss": scale * tf.reduce_sum(tf.where(heat == 1, at_centres, elsewhere), axis=1),
        "shape_loss": scale * counts * tf.reduce_sum(near * misfit, axis=1) / (tf.reduce_sum(near, axis=1) + 1e-3),
        "pick_loss": scale * tf.reduce_sum(tf.where(picks["margins"] > NO_REGION, wrong, 0.0), axis=1),
    }
    loss = parts["centre_loss"] + _SHAPE_WEIGHT * parts["shape_loss"] + pick_weight * parts["pick_loss"]
    if self_critical_weight:
        has_room = counts < 0.7 * picks["cells"].shape[1]
        of_counts = IRLCLoss(0.0, 0.0, per_step=False).call(counts, picks["rollouts"])
        parts["count_loss"] = scale * tf.where(has_room, of_counts, 0.0)
        loss += self_critical_weight * parts["count_loss"]
    return {"loss": loss, **parts}


def are_right(picks: RegionPicks, objects: Tensor) -> Tensor:
    """A region is right if it is the first of those on its object: in the order picked, and then by their margins."""
    shown = tf.gather(objects, picks["cells"], batch_dims=1)
    margins = tf.stop_gradient(picks["margins"])
    turn = tf.cast(picks["order"], tf.float32) - tf.where(picks["is_picked"], 0.0, margins)
    is_repeat = tf.reduce_any((shown[:, None] == shown[..., None]) & (turn[:, None] < turn[..., None]), axis=-1)
    return (shown >= 0) & ~is_repeat & (margins > NO_REGION)
