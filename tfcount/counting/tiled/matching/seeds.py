"""Finds exemplars for a noun among the detector's picks, which are mostly right even where their number is not."""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from tfcount.counting.tiled import tiling
from tfcount.counting.tiled.matching.config import MatchingRule
from tfcount.counting.tiled.matching.name_check import around
from tfcount.layers import geometry
from tfcount.types import Detections, Tensor

_BEST, _MOST_SEEDS, _CLOSER_LOOKS = 5, 4, 2
_FEW = 6
_CREDIBLE, _DOUBTFUL = 0.3, 0.2  # Mean scores
_LIKE_SIZE = 1.6  # Seeds are within this factor of their median side.
_MOST_ENLARGED, _LEAST_VIEW = 4.0, 96.0  # In one step; in pixels


class Seeds(NamedTuple):
    boxes: Tensor  # (S, 4), in pixels, best first
    score: Tensor  # Their mean
    share: Tensor  # Their median side, as a share of the view's
    passing: Tensor  # The share of the view's objects that meet the question's qualifiers
    window: Tensor  # int32 (4,): the view
    closer: Tensor  # int32 (4,): a smaller one, with many of its picks


class Sighting(NamedTuple):
    """What the detector makes of one view."""

    patches: Any
    seen: Detections


def are_many_alike(first: Sighting, rule: MatchingRule) -> Tensor:
    """Says whether the first view is of a tray, a stack or a flock, or of tiny things, or of nothing that it knows."""
    seen = first.seen
    best = tf.gather(seen["boxes"], _small(seen, rule)[:_BEST])
    of_classes = tf.reduce_max(first.patches.get("negative_logits", tf.zeros((1, 1, 1)))[0], axis=0)
    is_strange = (tf.reduce_mean(tf.sort(of_classes)[-3:]) < rule.strange_logit) & (seen["count"] == 0)
    are_tiny = (_median(tf.sqrt(geometry.areas(best))) < rule.tiny_seed) & (tf.reduce_sum(seen["presence"]) > 1)
    is_lost = (is_strange | are_tiny) & (seen["confidence"] < rule.sure_confidence)
    has_few = (seen["count"] > 0) & (seen["count"] <= _FEW)
    return (_median(_twins(best, first.patches)) >= tf.where(has_few, rule.twins_of_few, rule.least_twins)) | is_lost


def find(first: Sighting, size: Tensor, look: Callable[[Tensor], Sighting], rule: MatchingRule) -> Seeds:
    """Looks closer while the picks are too small to be trusted. `look` takes a window."""

    def is_unclear(step: Tensor, seeds: Seeds) -> Tensor:
        wanted = rule.clear_seed * tf.where(step == 0, tf.where(seeds.score < _CREDIBLE, 1.5, 1.0), 0.6)
        shrinks = _side(seeds.closer) < 0.75 * _side(seeds.window)
        return (step < _CLOSER_LOOKS) & (seeds.share < wanted) & shrinks

    def look_closer(step: Tensor, seeds: Seeds) -> tuple[Tensor, Seeds]:
        # Close up, dust passes for anything. So credible seeds may get better boxes there, but not far smaller ones.
        least = tf.where(seeds.score < _DOUBTFUL, 0.0, tf.where(seeds.share < rule.tiny_seed, 0.2, 0.5))
        least *= seeds.share * _side(seeds.window) / _side(seeds.closer)
        new = _in_view(look(seeds.closer), seeds.closer, size, rule, least)
        return tf.cond(new.score > 0.4 * seeds.score, lambda: (step + 1, new), lambda: (step + _CLOSER_LOOKS, seeds))

    start = _in_view(first, tf.concat([0 * size, size], axis=0), size, rule, tf.zeros(()))
    shapes = Seeds(*map(tf.TensorShape, ((None, 4), (), (), (), (4,), (4,))))
    return tf.while_loop(is_unclear, look_closer, (tf.constant(0), start), (tf.TensorShape(()), shapes))[1]


def _twins(boxes: Tensor, patches: Any) -> Tensor:
    """Returns about how many of the patches show another thing with each pick's size and looks."""
    all_boxes, embeddings = patches["boxes"][0], patches["embeddings"][0]
    iou = geometry.overlaps(boxes, all_boxes)[0]
    cosines = tf.matmul(tf.gather(embeddings, tf.argmax(iou, axis=1)), embeddings, transpose_b=True)
    size_gaps = geometry.log_areas(boxes)[:, None] - geometry.log_areas(all_boxes)
    return tf.reduce_sum(tf.where(iou < 0.1, tf.exp(12 * (cosines - 1) - tf.square(size_gaps)), 0.0), axis=1)


def _in_view(view: Sighting, window: Tensor, size: Tensor, rule: MatchingRule, least_share: Tensor) -> Seeds:
    seen, small = view.seen, _small(view.seen, rule)
    boxes, scores = tf.gather(seen["boxes"], small), tf.gather(seen["scores"], small)
    scores = tf.where(tf.sqrt(geometry.areas(boxes)) < least_share, 0.0, scores)
    score = tf.reduce_mean(tf.sort(scores)[-_BEST:])
    # The less the noun tells, the more it matters that a pick is one of many: the end of a rod, and not the bundle.
    merits = scores * (_twins(boxes, view.patches) + 0.3) ** (rule.twins_power * (1 - score))
    boxes, merits = tf.gather(boxes, order := tf.argsort(-merits)), tf.gather(merits, order)
    shares, boxes = tf.sqrt(geometry.areas(boxes)), tiling.in_photograph(boxes, tf.cast(window, tf.float32))
    share = tf.maximum(_median(shares[:_BEST]), 1e-3)
    is_usual = tf.abs(tf.math.log(tf.maximum(shares, 1e-3) / share)) <= tf.math.log(_LIKE_SIZE)
    chosen = tf.where(is_usual[: 2 * _BEST])[:_MOST_SEEDS, 0]
    chosen = tf.boolean_mask(chosen, tf.gather(merits, chosen) >= 0.4 * merits[chosen[0]])

    side = tf.maximum(tf.maximum(rule.view_sides * share, 1 / _MOST_ENLARGED) * _side(window), _LEAST_VIEW)
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    is_near = tf.reduce_max(tf.abs(centres[:_BEST, None] - centres), axis=-1) < side / 2
    centre = centres[tf.argmax(merits[:_BEST] * tf.reduce_sum(tf.where(is_near, merits, 0.0), axis=1))]
    return Seeds(
        tf.gather(boxes, chosen),
        score,
        share,
        tf.math.divide_no_nan(tf.reduce_sum(seen["scores"]), tf.reduce_sum(seen["presence"])),
        window,
        tf.reshape(around(tf.concat([centre - side / 2, centre + side / 2], axis=0), 1, size), (4,)),
    )


def _small(seen: Detections, rule: MatchingRule) -> Tensor:
    """Returns the picks that are not groups, in their order. If all are, it is the smallest."""
    sides = tf.sqrt(geometry.areas(seen["boxes"]))
    return tf.where(sides <= tf.maximum(rule.largest_seed, tf.reduce_min(sides)))[:, 0]


def _side(window: Tensor) -> Tensor:
    return tf.sqrt(geometry.areas(tf.cast(window, tf.float32)))


def _median(values: Tensor) -> Tensor:
    return tf.sort(values)[tf.size(values) // 2]
