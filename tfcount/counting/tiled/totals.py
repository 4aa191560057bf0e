"""Adds up the kinds of thing that a question asks about, and says how sure the total is."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfcount.counting.tiled import lines, tiling
from tfcount.counting.tiled.queries import Flag, Query, Wording
from tfcount.counting.tiled.tiling import BOXES, DOUBTS, INTEGER, NUMBER, SCORES, TRUTH, Limits
from tfcount.graphs import graph_of
from tfcount.text import whole_question
from tfcount.types import Detections, Tensor

_UNCLEAR_LINES = 0.3  # What is left of the confidence
_NORMAL_PEAK = 0.4  # A standard normal's density at 0


class Plan(NamedTuple):
    """How the detector counts one kind of thing in one photograph."""

    query: Query
    zoom: Tensor  # int32
    spread: Tensor  # The config's
    trust: Tensor  # What the confidence is multiplied by
    most: Tensor  # The highest count that a lesson has seen, or infinity


class Found(NamedTuple):
    """The objects of one kind, or of several. The fields are those of a `Search` and of a `Plan`."""

    boxes: Tensor
    scores: Tensor
    doubts: Tensor
    confidence: Tensor
    tiles: Tensor
    capped: Tensor
    spread: Tensor
    trust: Tensor
    is_matched: Tensor  # bool: the matcher found them.


class Total(NamedTuple):
    found: Found
    kinds: Tensor  # int32: for each box, the number of its kind
    flags: Tensor


_TEXT, _TEXTS = tf.TensorSpec((), tf.string), tf.TensorSpec((None,), tf.string)
FOUND = Found(BOXES, SCORES, DOUBTS, NUMBER, INTEGER, TRUTH, NUMBER, NUMBER, TRUTH)
_TOTAL = Total(FOUND, tf.TensorSpec((None,), tf.int32), tf.TensorSpec((len(Flag),)))
_ASKED = tf.TensorSpec((1, len(Flag))), tf.TensorSpec((1, 4)), tf.TensorSpec((1, 2), tf.int32)


def nothing() -> Found:
    """Is sure that there are none."""
    values: tuple[Any, ...] = (np.zeros((0, 4)), [], [0, 0], 1, 0, False, 0, 1, False)
    return Found._make(map(tf.constant, values, (spec.dtype for spec in FOUND)))


def count(
    reading: Tensor,
    count_kind: Callable[[Tensor], tuple[Wording, Found]],
    tell_apart: Callable[[Total, Tensor], Total],
    limits: Limits,
) -> Detections:
    """Answers one question, without a batch's axis or padding.

    `count_kind` takes one kind's reading, `(1,)`. `tell_apart` is given a list's objects and its kinds' readings.
    """
    kinds, start = _start(reading)

    def add_kind(index: Tensor, total: Total) -> tuple[Tensor, Total]:
        words, found = count_kind(tf.gather(kinds, tf.reshape(index, (1,))))
        return index + 1, _add(total, found, index, words["flags"], words["place"], words["line"], limits)

    shapes = (tf.TensorShape(()), tf.nest.map_structure(lambda spec: spec.shape, _TOTAL))
    _, total = tf.while_loop(
        lambda index, _: index < tf.size(kinds), add_kind, (tf.constant(0), start), shapes, parallel_iterations=1
    )
    told = tf.cond((tf.size(kinds) > 1) & total.found.is_matched, lambda: tell_apart(total, kinds), lambda: total)
    return _conclude(told, kinds, limits)


@graph_of(_TEXT)
def _start(reading: Tensor) -> tuple[Tensor, Total]:
    kinds = tf.strings.split(reading[None], whole_question.BETWEEN_KINDS).values
    return kinds, Total(nothing(), tf.zeros(0, tf.int32), tf.zeros(len(Flag)))


@graph_of(_TOTAL, FOUND, INTEGER, *_ASKED, tiling.LIMITS)
def _add(total: Total, every: Found, kind: Tensor, flags: Tensor, place: Tensor, line: Tensor, limits: Limits) -> Total:
    flags, place, line, sure = flags[0], place[0], line[0], limits.rule.sure_score
    found = tf.cond((line[1] != 0) & (tf.size(every.scores) > 0), lambda: _in_line(every, line), lambda: every)
    is_one = (flags[Flag.WANTS_OUTERMOST] > 0) & (tf.size(found.scores) > 0)
    old, new = total.found, tf.cond(is_one, lambda: _outermost(found, place, sure), lambda: found)
    both = Found(
        tf.concat([old.boxes, new.boxes], axis=0),
        tf.concat([old.scores, new.scores], axis=0),
        old.doubts + new.doubts,
        old.confidence * new.confidence,
        old.tiles + new.tiles,
        old.capped | new.capped,
        tf.maximum(old.spread, new.spread),
        tf.minimum(old.trust, new.trust),
        old.is_matched | new.is_matched,
    )
    return Total(both, tf.concat([total.kinds, tf.fill(tf.shape(new.scores), kind)], axis=0), flags)


def _in_line(found: Found, line: Tensor) -> Found:
    """Where the lines are not clear, the one that is meant may be any part of this."""
    is_kept, is_clear = lines.select(found.boxes, line)
    number, share = (reduce(tf.cast(is_kept, tf.float32)) for reduce in (tf.reduce_sum, tf.reduce_mean))
    unclear = tf.where(is_clear, 0.0, tf.stack([number, tf.maximum(number / 2, 1)]))
    return found._replace(
        boxes=tf.boolean_mask(found.boxes, is_kept),
        scores=tf.boolean_mask(found.scores, is_kept),
        doubts=share * found.doubts + tf.square(unclear),
        trust=found.trust * tf.where(is_clear, 1.0, _UNCLEAR_LINES),
    )


def _outermost(found: Found, place: Tensor, sure: Tensor) -> Found:
    """Keeps the one object that is furthest towards `place`, or else nearest to the middle."""
    centres, direction = found.boxes[:, :2] + found.boxes[:, 2:] - 1, place[:2] + place[2:] - 1
    is_middle = tf.reduce_all(tf.abs(direction) < 0.01)
    best = tf.argmax(tf.where(is_middle, -tf.abs(centres[:, 0]), tf.linalg.matvec(centres, direction)))[None]
    sureness = tf.reduce_max(found.scores)
    return found._replace(
        boxes=tf.gather(found.boxes, best),
        scores=tf.gather(found.scores, best),
        doubts=tf.stack([tf.where(sureness < sure, 1.0, 0.0), 0.0]),
        confidence=tf.maximum(sureness, found.confidence),
        tiles=tf.constant(1),
        capped=tf.constant(False),
    )


@graph_of(_TOTAL, _TEXTS, tiling.LIMITS)
def _conclude(whole: Total, kinds: Tensor, limits: Limits) -> Detections:
    total, flags = whole.found, whole.flags
    number, max_count, rule = tf.size(total.scores), limits.max_count, limits.rule
    order = tf.cond(
        tf.size(kinds) > 1,
        lambda: tf.image.non_max_suppression(total.boxes, total.scores, number, rule.kinds_iou),
        lambda: tf.math.top_k(total.scores, number).indices,
    )
    kept, capped = order[:max_count], total.capped | (tf.size(order) > max_count)
    found = tf.cast(tf.size(order), tf.float32)
    # The tiles' errors may cancel. On the other hand, an unusual scene misleads all its tiles in the same way.
    deviation = tf.reduce_sum(tf.sqrt(total.doubts)) / rule.range_deviations
    shared = total.spread * (1 - total.confidence) * tf.maximum(found - rule.few, 0)
    by_chance = tf.minimum(
        _NORMAL_PEAK / (deviation + shared + 1e-6), tf.sqrt(total.confidence) + rule.least_confidence
    )
    confidence = tf.where(total.tiles > 1, tf.maximum(total.confidence, by_chance), total.confidence)
    below, above = tf.unstack(
        tf.sqrt(total.doubts + tf.square(shared * tf.stack([rule.spread_below, rule.spread_above])))
    )

    is_unread, is_foreign = flags[Flag.HAS_UNREAD_WORDS] > 0, flags[Flag.IS_FOREIGN] > 0
    confidence *= tf.where(capped | is_foreign, 0.0, tf.where(is_unread, rule.unread_confidence, 1.0))
    low = tf.where(is_unread, 0, tf.cast(tf.round(tf.maximum(found - below, 0)), tf.int32))
    return {
        "count": tf.size(kept),
        "boxes": tf.gather(total.boxes, kept),
        "scores": tf.gather(total.scores, kept),
        "labels": tf.gather(tf.strings.regex_replace(kinds, r"\|.*", ""), tf.gather(whole.kinds, kept)),
        "capped": capped,
        "confidence": total.trust * tf.minimum(confidence, 1.0),
        "low": tf.minimum(low, tf.size(kept)),
        "high": tf.cast(tf.round(found + above), tf.int32),
    }
