"""What a view's picks cost, given a true count, and the objects' boxes or points where those are known."""

import numpy as np
import tensorflow as tf

from tfcount.counting.by_view import stop_rule
from tfcount.counting.by_view.config import ViewCounterConfig
from tfcount.counting.by_view.head import Picks
from tfcount.formats.examples import Question
from tfcount.measures import box_matching
from tfcount.types import Tensor

NO_OBJECT = -1
_LEAST_IOU = 0.2
_POINT_HEIGHTS = (0.5, 0.15)  # People put a point in an object's middle, or on a person's head.
_POINTS_IN_A_GROUP = 7
_CROWDING_WEIGHT = 0.5


def objects_of(boxes: np.ndarray, question: Question) -> np.ndarray:
    """Returns the index of the object that each of the regions `(N, 4)` shows, or `NO_OBJECT`."""
    if question.points:
        return _by_points(boxes, np.array(question.points))
    if not question.boxes:
        return np.full(len(boxes), NO_OBJECT)
    iou = box_matching.ious(boxes, question.boxes)
    # An object that no region fits well is still there to count, by those that fit it best.
    iou[iou < np.clip(0.9 * iou.max(axis=0), _LEAST_IOU, box_matching.MATCH_IOU)] = 0
    return np.where(iou.max(axis=1) > 0, iou.argmax(axis=1), NO_OBJECT)


def _by_points(boxes: np.ndarray, points: np.ndarray) -> np.ndarray:
    """A region shows the nearest point to where such labels are put, which the best regions tell."""
    within = (points - boxes[:, None, :2]) / (boxes[:, None, 2:] - boxes[:, None, :2] + 1e-6)
    options = [np.hypot((within[..., 0] - 0.5) / 0.4, (within[..., 1] - height) / 0.3) for height in _POINT_HEIGHTS]
    distances = min(options, key=lambda own: np.minimum(own[: len(points)].min(axis=1), 1).mean())
    is_group = np.all(np.abs(within - 0.5) < 0.5, axis=-1).sum(axis=1) >= _POINTS_IN_A_GROUP
    return np.where((distances.min(axis=1) < 1) & ~is_group, distances.argmin(axis=1), NO_OBJECT)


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
    return tf.where(4 * found < 3 * counts, found, counts)


def are_right(indices: Tensor, objects: Tensor) -> Tensor:
    """Says which picks, given by their regions' `indices`, are the first to show an object."""
    shown = tf.gather(objects, indices, batch_dims=1)
    turn = tf.range(tf.shape(shown)[1])
    is_repeat = tf.reduce_any((shown[:, :, None] == shown[:, None]) & (turn[:, None] > turn), axis=-1)
    return (shown != NO_OBJECT) & ~is_repeat


def count_loss(
    picks: Picks, counts: Tensor, is_qualified: Tensor, config: ViewCounterConfig, shown: Tensor | None = None
) -> Tensor:
    """The count's negative log-probability `(B,)`, the error in the view's crowding, and the regularisers.

    A qualified question's count does not tell how many objects of its kind there are. `shown` is `shown_count`.
    """
    shown = counts if shown is None else shown
    is_many = (tf.cast(shown, tf.float32) > config.most_of_few) & ~is_qualified
    log_chances = tf.where(is_many[:, None], picks["if_many"], picks["if_few"])
    reachable = tf.reduce_sum(tf.cast(log_chances[:, 1:] > stop_rule.NEVER / 2, tf.int32), axis=1) * 7 // 8
    surprise = -tf.gather(log_chances, tf.minimum(shown, reachable), batch_dims=1)
    error = tf.abs(picks["crowding"] - tf.math.log1p(tf.cast(counts, tf.float32)))
    of_crowding = _CROWDING_WEIGHT * tf.where(error < 0.5, tf.square(error), error - 0.25)
    of_crowding += tf.nn.sigmoid_cross_entropy_with_logits(tf.cast(is_many, tf.float32), picks["many_logit"])
    entropy = -tf.reduce_sum(tf.exp(log_chances) * log_chances, axis=1)
    penalty = config.interaction_weight * -tf.reduce_mean(picks["interactions"], axis=(1, 2))
    return (
        config.count_weight * (surprise + tf.where(is_qualified, 0.0, of_crowding))
        - config.entropy_weight * entropy
        + penalty
    )
