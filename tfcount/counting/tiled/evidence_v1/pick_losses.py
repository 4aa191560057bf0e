"""What a tile's picks cost, given a true count, and the objects' boxes or points where those are known."""

import tensorflow as tf

from tfcount.counting.tiled.evidence_v1 import stop_rule
from tfcount.counting.tiled.evidence_v1.config import EvidenceConfig
from tfcount.counting.tiled.evidence_v1.network import Picks
from tfcount.measures.box_matching import NO_OBJECT
from tfcount.types import Tensor

_CROWDING_WEIGHT, _LEAST_RECALL = 0.5, 0.75


def box_loss(picks: Picks, objects: Tensor, counts: Tensor, pick_weight: float) -> Tensor:
    """A logistic loss `(B,)` on each pick's margin. A pick is right if it is the first to show its object.

    That makes a margin the log-odds of being right (as in Hu et al. 2018, Relation Networks for Object Detection).
    """
    is_right = are_right(picks["indices"], objects)
    losses = tf.where(is_right, pick_weight * tf.nn.softplus(-picks["margins"]), tf.nn.softplus(picks["margins"]))
    return tf.reduce_sum(losses, axis=1) * tf.math.rsqrt(tf.maximum(tf.cast(counts, tf.float32), 1.0))


def shown_count(picks: Picks, objects: Tensor, counts: Tensor) -> Tensor:
    """Returns the count to learn. Where many objects have no region, the true one would teach the head to guess."""
    found = tf.reduce_sum(tf.cast(are_right(picks["indices"], objects), tf.int32), axis=1)
    return tf.where(tf.cast(found, tf.float32) < _LEAST_RECALL * tf.cast(counts, tf.float32), found, counts)


def are_right(indices: Tensor, objects: Tensor) -> Tensor:
    """Says which picks, given by their regions' `indices`, are the first to show an object."""
    shown = tf.gather(objects, indices, batch_dims=1)
    turn = tf.range(tf.shape(shown)[1])
    is_repeat = tf.reduce_any((shown[:, :, None] == shown[:, None]) & (turn[:, None] > turn), axis=-1)
    return (shown != NO_OBJECT) & ~is_repeat


def count_loss(picks: Picks, counts: Tensor, shown: Tensor, is_qualified: Tensor, config: EvidenceConfig) -> Tensor:
    """The count's negative log-likelihood `(B,)`, the error in the tile's crowding, and the regularisers.

    A qualified question's count does not tell how many objects of its kind there are. `shown` is `shown_count`.
    """
    is_many = (tf.cast(shown, tf.float32) > config.most_of_few) & ~is_qualified
    log_chances = tf.where(is_many[:, None], picks["if_many"], picks["if_few"])
    reachable = tf.reduce_sum(tf.cast(log_chances[:, 1:] > stop_rule.NEVER / 2, tf.int32), axis=1) * 7 // 8
    nll = -tf.gather(log_chances, tf.minimum(shown, reachable), batch_dims=1)
    error = tf.abs(picks["crowding"] - tf.math.log1p(tf.cast(counts, tf.float32)))
    of_crowding = _CROWDING_WEIGHT * tf.where(error < 0.5, tf.square(error), error - 0.25)
    of_crowding += tf.nn.sigmoid_cross_entropy_with_logits(tf.cast(is_many, tf.float32), picks["many_logit"])
    entropy = -tf.reduce_sum(tf.exp(log_chances) * log_chances, axis=1)
    penalty = config.interaction_weight * -tf.reduce_mean(picks["interactions"], axis=(1, 2))
    return (
        config.count_weight * (nll + tf.where(is_qualified, 0.0, of_crowding))
        - config.entropy_weight * entropy
        + penalty
    )
