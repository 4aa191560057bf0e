"""Adds up the tiles of each kind of thing that a question asks about, and says how sure the total is."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from tfcount.counting.tiled import tiling
from tfcount.counting.tiled.queries import Flag, Query
from tfcount.counting.tiled.tiling import BOXES, DOUBTS, INTEGER, NUMBER, SCORES, TRUTH, Limits, Search
from tfcount.graphs import graph_of
from tfcount.text import whole_question
from tfcount.types import Detections, Tensor

_NORMAL_PEAK = 0.4  # A standard normal's density at 0


class Plan(NamedTuple):
    """How one kind of thing is counted in one photograph."""

    query: Query
    zoom: Tensor  # int32
    spread: Tensor  # The config's
    trust: Tensor  # What the confidence is multiplied by


class _Total(NamedTuple):
    boxes: Tensor
    scores: Tensor
    labels: Tensor
    doubts: Tensor
    confidence: Tensor
    tiles: Tensor  # int32, of all kinds
    capped: Tensor
    flags: Tensor
    spread: Tensor
    trust: Tensor


_TEXT, _TEXTS = tf.TensorSpec((), tf.string), tf.TensorSpec((None,), tf.string)
_TOTAL = _Total(BOXES, SCORES, _TEXTS, DOUBTS, NUMBER, INTEGER, TRUTH, tf.TensorSpec((len(Flag),)), NUMBER, NUMBER)


def count(
    reading: Tensor,
    plan: Callable[[Tensor], Plan],
    detect: Callable[[Query, Search], Detections],
    limits: Limits,
) -> Detections:
    """Answers one question, without a batch's axis or padding. `plan` takes one kind's reading, `(1,)`."""
    kinds, nothing = _start(reading)

    def add_kind(index: Tensor, total: _Total) -> tuple[Tensor, _Total]:
        query, zoom, spread, trust = plan(kinds[index][None])
        found = tiling.search(lambda state: detect(query, state), limits._replace(zoom=zoom))
        total = _add(total, found, kinds[index], query["flags"][0], query["place"][0], limits.rule.sure_score)
        return index + 1, total._replace(spread=tf.maximum(total.spread, spread), trust=tf.minimum(total.trust, trust))

    shapes = (tf.TensorShape(()), tf.nest.map_structure(lambda spec: spec.shape, _TOTAL))
    _, total = tf.while_loop(
        lambda index, _: index < tf.size(kinds), add_kind, (tf.constant(0), nothing), shapes, parallel_iterations=1
    )
    return _conclude(total, tf.size(kinds) > 1, limits)


@graph_of(_TEXT)
def _start(reading: Tensor) -> tuple[Tensor, _Total]:
    empty = (tf.zeros((0, 4)), tf.zeros(0), tf.zeros(0, tf.string), tf.zeros(2))
    nothing = _Total(
        *empty, tf.ones(()), tf.constant(0), tf.constant(False), tf.zeros(len(Flag)), tf.zeros(()), tf.ones(())
    )
    return tf.strings.split(reading[None], whole_question.BETWEEN_KINDS).values, nothing


@graph_of(_TOTAL, tiling.SEARCH, _TEXT, _TOTAL.flags, tf.TensorSpec((4,)), NUMBER)
def _add(total: _Total, found: Search, kind: Tensor, flags: Tensor, place: Tensor, sure: Tensor) -> _Total:
    is_one = (flags[Flag.WANTS_OUTERMOST] > 0) & (tf.size(found.scores) > 0)
    found = tf.cond(is_one, lambda: _outermost(found, place, sure), lambda: found)
    label = tf.strings.regex_replace(kind, r"\|.*", "")
    return _Total(
        tf.concat([total.boxes, found.boxes], axis=0),
        tf.concat([total.scores, found.scores], axis=0),
        tf.concat([total.labels, tf.fill(tf.shape(found.scores), label)], axis=0),
        total.doubts + found.doubts,
        total.confidence * found.confidence,
        total.tiles + found.tiles,
        total.capped | found.capped,
        flags,
        total.spread,
        total.trust,
    )


def _outermost(found: Search, place: Tensor, sure: Tensor) -> Search:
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


@graph_of(_TOTAL, TRUTH, tiling.LIMITS)
def _conclude(total: _Total, is_list: Tensor, limits: Limits) -> Detections:
    number, max_count, rule = tf.size(total.scores), limits.max_count, limits.rule
    order = tf.cond(
        is_list,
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

    is_unread, is_foreign = total.flags[Flag.HAS_UNREAD_WORDS] > 0, total.flags[Flag.IS_FOREIGN] > 0
    confidence *= tf.where(capped | is_foreign, 0.0, tf.where(is_unread, rule.unread_confidence, 1.0))
    low = tf.where(is_unread, 0, tf.cast(tf.round(tf.maximum(found - below, 0)), tf.int32))
    return {
        "count": tf.size(kept),
        "boxes": tf.gather(total.boxes, kept),
        "scores": tf.gather(total.scores, kept),
        "labels": tf.gather(total.labels, kept),
        "capped": capped,
        "confidence": total.trust * tf.minimum(confidence, 1.0),
        "low": tf.minimum(low, tf.size(kept)),
        "high": tf.cast(tf.round(found + above), tf.int32),
    }
