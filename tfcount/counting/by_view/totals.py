"""Adds up the views of each kind of thing that a question asks about, and says how sure the total is."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from tfcount.counting.by_view import zooming
from tfcount.counting.by_view.queries import Flag, Query
from tfcount.counting.by_view.zooming import BOXES, DOUBTS, INTEGER, NUMBER, SCORES, TRUTH, Limits, Search, Seen
from tfcount.graphs import graph_of
from tfcount.text import whole_question
from tfcount.types import Assessed, Tensor

_SAME_OBJECT = 0.7  # The IoU of two kinds' boxes
_UNREAD_CONFIDENCE = 0.75  # What is left of it where some words were not read
_RANGE_IN_DEVIATIONS = 3.3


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
    parts: Tensor  # int32: the views of all kinds
    capped: Tensor
    flags: Tensor
    spread: Tensor
    trust: Tensor


_TEXT, _TEXTS = tf.TensorSpec((), tf.string), tf.TensorSpec((None,), tf.string)
_TOTAL = _Total(BOXES, SCORES, _TEXTS, DOUBTS, NUMBER, INTEGER, TRUTH, tf.TensorSpec((len(Flag),)), NUMBER, NUMBER)


def count(
    reading: Tensor,
    plan: Callable[[Tensor], Plan],
    see: Callable[[Query, Search], Seen],
    limits: Limits,
) -> Assessed:
    """Answers one question, without a batch's axis or padding. `plan` takes one kind's reading, `(1,)`."""
    kinds, nothing = _start(reading)

    def add_kind(index: Tensor, total: _Total) -> tuple[Tensor, _Total]:
        query, zoom, spread, trust = plan(kinds[index][None])
        found = zooming.search(lambda state: see(query, state), limits._replace(zoom=zoom))
        total = _add(total, found, kinds[index], query["flags"][0], query["place"][0])
        return index + 1, total._replace(spread=tf.maximum(total.spread, spread), trust=tf.minimum(total.trust, trust))

    shapes = (tf.TensorShape(()), tf.nest.map_structure(lambda spec: spec.shape, _TOTAL))
    _, total = tf.while_loop(
        lambda index, _: index < tf.size(kinds), add_kind, (tf.constant(0), nothing), shapes, parallel_iterations=1
    )
    return _conclude(total, tf.size(kinds) > 1, limits.max_count)


@graph_of(_TEXT)
def _start(reading: Tensor) -> tuple[Tensor, _Total]:
    empty = (tf.zeros((0, 4)), tf.zeros(0), tf.zeros(0, tf.string), tf.zeros(2))
    nothing = _Total(
        *empty, tf.ones(()), tf.constant(0), tf.constant(False), tf.zeros(len(Flag)), tf.zeros(()), tf.ones(())
    )
    return tf.strings.split(reading[None], whole_question.BETWEEN_KINDS).values, nothing


@graph_of(_TOTAL, zooming.SEARCH, _TEXT, _TOTAL.flags, tf.TensorSpec((4,)))
def _add(total: _Total, found: Search, kind: Tensor, flags: Tensor, place: Tensor) -> _Total:
    is_one = (flags[Flag.WANTS_OUTERMOST] > 0) & (tf.size(found.scores) > 0)
    found = tf.cond(is_one, lambda: _outermost(found, place), lambda: found)
    label = tf.strings.regex_replace(kind, r"\|.*", "")
    return _Total(
        tf.concat([total.boxes, found.boxes], axis=0),
        tf.concat([total.scores, found.scores], axis=0),
        tf.concat([total.labels, tf.fill(tf.shape(found.scores), label)], axis=0),
        total.doubts + found.doubts,
        total.confidence * found.confidence,
        total.parts + found.views,
        total.capped | found.capped,
        flags,
        total.spread,
        total.trust,
    )


def _outermost(found: Search, place: Tensor) -> Search:
    """Keeps the one object that is furthest towards `place`, or else nearest to the middle."""
    centres, direction = found.boxes[:, :2] + found.boxes[:, 2:] - 1, place[:2] + place[2:] - 1
    is_middle = tf.reduce_all(tf.abs(direction) < 0.01)
    best = tf.argmax(tf.where(is_middle, -tf.abs(centres[:, 0]), tf.linalg.matvec(centres, direction)))[None]
    sureness = tf.reduce_max(found.scores)
    return found._replace(
        boxes=tf.gather(found.boxes, best),
        scores=tf.gather(found.scores, best),
        doubts=tf.stack([tf.where(sureness < 0.9, 1.0, 0.0), 0.0]),
        confidence=tf.maximum(sureness, found.confidence),
        views=tf.constant(1),
        capped=tf.constant(False),
    )


@graph_of(_TOTAL, TRUTH, INTEGER)
def _conclude(total: _Total, is_list: Tensor, max_count: Tensor) -> Assessed:
    number = tf.size(total.scores)
    order = tf.cond(
        is_list,
        lambda: tf.image.non_max_suppression(total.boxes, total.scores, number, _SAME_OBJECT),
        lambda: tf.math.top_k(total.scores, number).indices,
    )
    kept, capped = order[:max_count], total.capped | (tf.size(order) > max_count)
    found = tf.cast(tf.size(order), tf.float32)
    # The parts' errors may cancel. On the other hand, an unusual scene misleads all its views in the same way.
    deviation = tf.reduce_sum(tf.sqrt(total.doubts)) / _RANGE_IN_DEVIATIONS
    shared = total.spread * (1 - total.confidence) * tf.maximum(found - 8, 0)
    by_chance = tf.minimum(0.4 / (deviation + shared + 1e-6), tf.sqrt(total.confidence) + 0.02)
    confidence = tf.where(total.parts > 1, tf.maximum(total.confidence, by_chance), total.confidence)
    below, above = tf.unstack(tf.sqrt(total.doubts + tf.square(shared * tf.constant([0.8, 1.25]))))

    is_unread, is_foreign = total.flags[Flag.HAS_UNREAD_WORDS] > 0, total.flags[Flag.IS_FOREIGN] > 0
    confidence *= tf.where(capped | is_foreign, 0.0, tf.where(is_unread, _UNREAD_CONFIDENCE, 1.0))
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
