"""Chooses how each kind of thing is counted: by the detector in tiles, or by matching exemplars.

The steps are TensorFlow's control flow. Python runs them eagerly and an export as a graph, so both take the same ones.
"""

import dataclasses
import functools
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import tensorflow as tf

from tfcount.counting import zones
from tfcount.counting.tiled import lesson_index, tiling, totals, zeros
from tfcount.counting.tiled.matching import by_name, ranges, seeds, sorting
from tfcount.counting.tiled.queries import Wording
from tfcount.counting.tiled.tile_head import WHOLE_IMAGE
from tfcount.counting.tiled.tiling import INTEGER, LIMITS, NUMBER, TRUTH
from tfcount.counting.tiled.totals import Found, Plan, Total
from tfcount.counting.tiled.views import Marks, Networks, View, Viewer
from tfcount.graphs import graph_of
from tfcount.types import Detections, Tensor

if TYPE_CHECKING:
    from tfcount.counting.tiled.model import TiledCounter


def answer(
    model: "TiledCounter",
    reading: Tensor,
    given: Viewer,
    networks: Networks,
    zoom: Tensor,
    max_count: int | None,
    drawn: tuple[Tensor, Tensor, Tensor, Viewer, Tensor],
) -> Detections:
    """`drawn` starts as `Marks` does, with the zone in the `given` photograph. The result has no padding."""
    boxes, signs, zone, source, is_own = drawn
    photograph, marks, in_given = _framed(given, Marks(boxes, signs, zone, source, is_own, given.size, tf.zeros(2)))
    kinds = _Kinds(model, photograph, networks, model.limits(photograph.size, zoom, max_count), marks)
    total = totals.count(reading, kinds.count, kinds.tell_apart, kinds.limits)
    return {**total, "boxes": in_given(total["boxes"])}


def _framed(given: Viewer, marks: Marks) -> tuple[Viewer, Marks, Callable[[Tensor], Tensor]]:
    """Returns the part around the zone, the marks in that, and what takes its boxes back to the `given` photograph."""
    if marks.zone.shape[0] == 0:
        return given, marks, lambda boxes: boxes
    window = zones.window(marks.zone, given.size)
    corner, share = tf.cast(window[:2], tf.float32), tf.cast(window, tf.float32) / given.scale
    return (
        given.within(window, tf.size(marks.zone) == 0),
        marks._replace(zone=marks.zone - corner, corner=corner),
        lambda boxes: tiling.in_photograph(boxes, share),
    )


@dataclasses.dataclass(frozen=True)
class _Kinds:
    model: "TiledCounter"
    photograph: Viewer
    networks: Networks
    limits: tiling.Limits
    marks: Marks

    def count(self, kind: Tensor) -> tuple[Wording, Found]:
        words, matcher = self.networks.wording(kind), self.model.matcher
        if matcher is None:
            return words, self._by_name(kind)

        def from_examples() -> Found:
            matches = matcher.passes(self.photograph, self.marks).from_examples()
            return ranges.found(matches, self.photograph, self.marks, words, matcher.rule)

        return words, tf.cond(tf.reduce_any(self.marks.signs > 0), from_examples, lambda: self._by_name(kind))

    def tell_apart(self, total: Total, kinds: Tensor) -> Total:
        if (matcher := self.model.matcher) is None:
            return total
        return sorting.tell_apart(total, kinds, matcher.passes(self.photograph, self.marks), self.networks)

    def _by_name(self, kind: Tensor) -> Found:
        whole, matcher = self.photograph.whole(), self.model.matcher
        if matcher is None or matcher.lessons is None:
            return self._untaught(kind, whole)
        choice, lessons = matcher.lessons.choose(kind, whole), matcher.lessons
        is_free = self.limits.zoom == tiling.AUTO

        def taught() -> Found:
            passes = matcher.passes(self.photograph, self.marks, choice.row)
            matches = passes.from_lesson(lessons.exemplars(choice.row), lessons.column("side")[choice.row])
            found = ranges.found(matches, self.photograph, self.marks, self.networks.wording(kind), matcher.rule)
            return ranges.of_lesson(found, lessons.column("spread")[choice.row], lessons.column("most")[choice.row])

        def untaught() -> Found:
            found = self._untaught(kind, whole)
            is_untested = choice.is_taught & ~(choice.applies & is_free)
            return found._replace(trust=tf.minimum(found.trust, tf.where(is_untested, lesson_index.UNTESTED, 1.0)))

        return tf.cond(choice.applies & choice.is_exact & is_free, taught, untaught)

    def _untaught(self, kind: Tensor, whole: Any) -> Found:
        matcher = self.model.matcher
        plan = self.model.plan(kind, self.networks.query(kind), whole, self.limits.zoom)
        first = self.networks.detect(View(whole, plan.query, tf.constant(WHOLE_IMAGE)), tuple)
        least_zero = self.model.config.least_zero
        if matcher is None:
            return self._in_tiles(plan, zeros.believed(first, least_zero))
        look = by_name.Look(kind, plan, seeds.Sighting(whole, first), lambda window: self._view(plan, window))
        named = by_name.count(look, matcher, self.photograph, self.marks, self.networks)
        first = zeros.believed(first, tf.where(named.is_unseen, 0.0, least_zero))
        return tf.cond(named.is_settled, lambda: named.found, lambda: self._in_tiles(plan, first))

    def _view(self, plan: Plan, window: Tensor, coming: Callable[[], Iterable[Tensor]] = tuple) -> seeds.Sighting:
        def view(window: Tensor) -> View:
            return View(
                self.photograph.patches(window), plan.query, tf.cast(window, tf.float32) / self.photograph.scale
            )

        return seeds.Sighting((own := view(window)).patches, self.networks.detect(own, lambda: map(view, coming())))

    def _in_tiles(self, plan: Plan, first: Detections) -> Found:
        zone, widest = self.marks.zone, self.model.answer_width()
        limits, is_refitted = _fitted(self.limits, plan.zoom, zone, self.marks.size, widest)

        def detect(state: tiling.Search) -> Detections:
            def tile() -> Detections:
                self.photograph.expect(state.tiles, coming := functools.partial(tiling.windows, state.cells, limits))
                return self._view(plan, state.window, coming).seen

            return tf.cond(state.tiles == 0, lambda: first, tile)

        done = tiling.search(detect, limits)
        return _in_zone(done, zone, limits.size, is_refitted, plan.spread, plan.trust, plan.most)


@graph_of(LIMITS, INTEGER, zones.ZONE, LIMITS.size, INTEGER)
def _fitted(
    limits: tiling.Limits, zoom: Tensor, zone: Tensor, given_size: Tensor, widest: Tensor
) -> tuple[tiling.Limits, Tensor]:
    """A lesson's tiles keep about their size in a zone, and objects outside it do not use up the caller's limit."""
    has_zone = tf.size(zone) > 0
    is_refitted = has_zone & (zoom != limits.zoom)
    share = tf.reduce_mean(tf.cast(limits.size / given_size, tf.float32))
    fitted = tf.maximum(tf.cast(tf.round(share * tf.cast(zoom, tf.float32)), tf.int32), tf.minimum(zoom, 2))
    most = tf.where(has_zone, tf.maximum(widest, limits.max_count), limits.max_count)
    return limits._replace(zoom=tf.where(is_refitted, fitted, zoom), max_count=most), is_refitted


@graph_of(tiling.SEARCH, zones.ZONE, LIMITS.size, TRUTH, NUMBER, NUMBER, NUMBER)
def _in_zone(
    done: tiling.Search, zone: Tensor, size: Tensor, is_refitted: Tensor, spread: Tensor, trust: Tensor, most: Tensor
) -> Found:
    """The last three are the `Plan`'s."""
    is_inside = zones.holds(zone, done.boxes * tf.cast(tf.tile(size, [2]), tf.float32))
    boxes, scores = (tf.boolean_mask(own, is_inside) for own in (done.boxes, done.scores))
    doubts = done.doubts * tf.cast((tf.size(scores) + 1) / (tf.size(is_inside) + 1), tf.float32)
    doubts += tf.square(lesson_index.beyond(tf.size(scores), most))
    trust *= tf.where(is_refitted | (tf.cast(tf.size(scores), tf.float32) > most), lesson_index.UNTESTED, 1.0)
    return Found(boxes, scores, doubts, done.confidence, done.tiles, done.capped, spread, trust, tf.constant(False))
