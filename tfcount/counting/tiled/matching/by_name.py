"""Counts many alike things by their name: checks the name, finds exemplars, and matches them."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, cast

import tensorflow as tf

from tfcount.counting import zones
from tfcount.counting.tiled import tiling, totals
from tfcount.counting.tiled.matching import name_check, ranges, seeds
from tfcount.counting.tiled.matching.config import MatchingRule
from tfcount.counting.tiled.matching.matcher import Matcher
from tfcount.counting.tiled.queries import Flag, is_qualified
from tfcount.counting.tiled.totals import Found, Plan
from tfcount.counting.tiled.views import Marks, Networks, Viewer
from tfcount.graphs import graph_of
from tfcount.text import whole_question
from tfcount.types import Detections, Tensor

_CROP_SIDES = 3.0  # The name is also checked on a crop of this many of the best seed's sides.
_PATCHES = ("boxes", "embeddings", "negative_logits")  # What tells a tray
_SUREST_ZERO = 0.9  # The check fails some right names too, of things that it cannot make out.


class Look(NamedTuple):
    """The detector's first view of a kind."""

    kind: Tensor  # Its reading, (1,)
    plan: Plan
    first: seeds.Sighting
    closer: Callable[[Tensor], seeds.Sighting]  # Takes a window.


class NameMatch(NamedTuple):
    is_settled: Tensor  # Otherwise the detector counts in tiles.
    found: Found
    is_unseen: Tensor  # The name check sees none either, so the detector's 0 stands however unsure it is.


def count(look: Look, matcher: Matcher, photograph: Viewer, marks: Marks, networks: Networks) -> NameMatch:
    rule, first, query, config = matcher.rule, look.first.seen, look.plan.query, matcher.config
    is_opposed, no = tf.size(marks.signs) > 0, tf.constant(False)
    left_to_tiles = NameMatch(no, totals.nothing(), no)

    def checked() -> NameMatch:
        is_any = _is_among(look.kind, config.any_nouns)

        def fit(window: Tensor) -> Tensor:
            return tf.cond(
                is_any,
                lambda: tf.constant(rule.good_fit),
                lambda: tf.reduce_sum(networks.name_code(look.kind) * photograph.image_code(window)),
            )

        of_whole = fit(photograph.window)
        is_sure = (first["confidence"] > rule.sure_confidence) & (first["count"] > 0) & (of_whole >= rule.good_fit)
        is_hopeless = (of_whole < rule.hopeless_fit) & (first["count"] == 0)
        left = left_to_tiles._replace(is_unseen=is_hopeless)
        return tf.cond((is_sure | is_hopeless) & ~is_opposed, lambda: left, lambda: seeded(fit, of_whole))

    def in_zone(view: seeds.Sighting, window: Tensor) -> seeds.Sighting:
        is_inside = zones.holds(marks.zone, tiling.in_photograph(view.seen["boxes"], tf.cast(window, tf.float32)))
        return view._replace(seen={**view.seen, "scores": tf.where(is_inside, view.seen["scores"], 0.0)})

    def seeded(fit_of: Callable[[Tensor], Tensor], of_whole: Tensor) -> NameMatch:
        whole = in_zone(look.first, photograph.window)
        found = seeds.find(whole, photograph.size, lambda window: in_zone(look.closer(window), window), rule)
        crop = name_check.around(found.boxes[0], _CROP_SIDES, photograph.size)
        fit = tf.cond(of_whole >= rule.good_fit, lambda: of_whole, lambda: (of_whole + fit_of(crop)) / 2)
        is_right = tf.sigmoid((fit - rule.least_fit) / rule.fit_scale)
        is_narrowed = is_qualified(_anywhere(query))[0] & (found.passing < rule.passing_share)
        # A name that fits well excuses weak seeds, unless the detector has a likely count of its own.
        has_count = (first["count"] > 0) & (first["confidence"] > rule.sure_confidence / 2)
        is_weak = found.score <= rule.least_seed_score * tf.where(has_count, 1.0, tf.sigmoid(rule.good_fit - fit))
        is_left = (is_narrowed | is_weak) & ~is_opposed
        return tf.cond(
            is_right < 0.5,
            lambda: NameMatch(~no, wrong_name(is_right), no),
            lambda: tf.cond(is_left, lambda: left_to_tiles, lambda: matched(found, whole, is_right)),
        )

    def wrong_name(is_right: Tensor) -> Found:
        """Where it may be right after all, the range reaches to what the detector saw."""
        seen = tf.where(is_right > rule.wrong_name_doubt, tf.maximum(tf.reduce_sum(first["presence"]), 1), 0.0)
        return totals.nothing()._replace(confidence=_SUREST_ZERO * (1 - 2 * is_right), doubts=tf.stack([0, seen**2]))

    def matched(found: seeds.Seeds, whole: seeds.Sighting, is_right: Tensor) -> NameMatch:
        detected = (first["boxes"] * photograph.scale, whole.seen["scores"])
        matches = matcher.passes(photograph, marks).from_seeds(found.boxes, *detected)
        own = ranges.found(matches, photograph, marks, query, rule, rule.by_name)
        own = ranges.by_name(own, tf.where(is_opposed | (tf.size(marks.zone) > 0), 0, first["count"]), rule)
        is_many = tf.math.count_nonzero(matches.is_picked, dtype=tf.float32) >= rule.least_matches
        return NameMatch(is_many | is_opposed, own._replace(trust=is_right * look.plan.trust), no)

    seen = {name: dict(first)[name] for name in tiling.DETECTIONS}
    patches = {name: look.first.patches[name] for name in _PATCHES if name in look.first.patches}
    is_tray = _tray_test(rule, tuple(config.crowd_nouns), tuple(patches))
    is_checked = is_tray(look.kind, look.plan.zoom, query["flags"], seeds.Sighting(patches, cast(Detections, seen)))
    return tf.cond(is_checked | is_opposed, checked, lambda: left_to_tiles)


@functools.cache
def _tray_test(rule: MatchingRule, crowd_nouns: tuple[str, ...], of_patches: tuple[str, ...]) -> Callable[..., Tensor]:
    first = seeds.Sighting(dict.fromkeys(of_patches, tf.TensorSpec((1, None, None))), cast(Any, tiling.DETECTIONS))

    @graph_of(tf.TensorSpec((1,), tf.string), tiling.INTEGER, tf.TensorSpec((1, len(Flag))), first)
    def is_tray(kind: Tensor, zoom: Tensor, flags: Tensor, first: seeds.Sighting) -> Tensor:
        is_free = (zoom == tiling.AUTO) & (flags[0, Flag.WANTS_OUTERMOST] + flags[0, Flag.IS_FOREIGN] == 0)
        return is_free & ~_is_among(kind, crowd_nouns) & seeds.are_many_alike(first, rule)

    return is_tray


def _is_among(kind: Tensor, nouns: tuple[str, ...]) -> Tensor:
    return tf.reduce_any(whole_question.fields(kind).noun == tf.constant(nouns, tf.string))


def _anywhere(query: Any) -> Any:
    """A place is read off the matches' boxes, so it needs no detector."""
    return {**query, "place": tf.constant([[0.0, 0, 1, 1]])}
