"""From each object's probability to a count's range and confidence."""

import tensorflow as tf

from tfcount.counting import zones
from tfcount.counting.tiled import lesson_index, queries
from tfcount.counting.tiled.matching import search
from tfcount.counting.tiled.matching.config import MatchingRule
from tfcount.counting.tiled.totals import Found
from tfcount.counting.tiled.views import Marks, Viewer
from tfcount.types import Tensor


def found(
    matches: search.Matches,
    photograph: Viewer,
    marks: Marks,
    words: queries.Wording,
    rule: MatchingRule,
    doubt: Tensor = 1.0,
) -> Found:
    """Keeps the matches in the zone and in the place that is asked about. `doubt` multiplies the expected errors."""
    is_placed = queries.are_placed(words, matches.boxes[None] / photograph.scale)[0]
    matches = search.only(matches, is_placed & zones.holds(marks.zone, matches.boxes))
    picks = search.only(matches, matches.is_picked)
    reach, confidence = of_margins(matches.margins, matches.is_picked, rule, doubt)
    certainty = (tf.square(reach), confidence, tf.constant(0), matches.is_full, tf.zeros(()), tf.ones(()))
    return Found(picks.boxes / photograph.scale, tf.sigmoid(picks.margins), *certainty, tf.constant(True))


def by_name(found: Found, other_count: Tensor, rule: MatchingRule) -> Found:
    """Widens the range, since seeds may be of part of a kind, and towards the detector's own count, if it has one.

    The detector misses small things, so a lower count of its own says less.
    """
    count, other = (tf.cast(own, tf.float32) for own in (tf.size(found.scores), other_count))
    gap = tf.where(other > 0, other - count, 0.0)
    towards = rule.disagreement * tf.nn.relu(tf.stack([tf.minimum(-gap, other / 4), gap]))
    confidence = found.confidence * (1 + tf.reduce_sum(towards)) ** -(rule.exactness / 2)
    of_seeds = tf.square(1 - confidence) * count * (rule.seeds_below, rule.seeds_above)
    return found._replace(doubts=found.doubts + tf.square(towards) + tf.square(of_seeds), confidence=confidence)


def of_lesson(found: Found, spread: Tensor, most: Tensor) -> Found:
    """Widens the range to a lesson's errors on photographs that it had not learned from."""
    count = tf.cast(tf.size(found.scores), tf.float32)
    reach = tf.maximum(tf.sqrt(found.doubts), spread * count) + lesson_index.beyond(count, most)
    confidence = tf.minimum(found.confidence, 1 / (1 + tf.reduce_sum(tf.round(reach)) / 2))
    return found._replace(doubts=tf.square(reach), confidence=confidence)


def of_margins(margins: Tensor, is_picked: Tensor, rule: MatchingRule, doubt: Tensor = 1.0) -> tuple[Tensor, Tensor]:
    """Returns how far the range reaches down and up, and the probability that the count is exact.

    One photograph's errors have one cause, and do not cancel as independent ones would. So the range grows with the
    expected numbers of false boxes and of misses, and not only with their square roots.
    """
    chances = tf.sigmoid(margins)
    errors = doubt * tf.stack(
        [tf.reduce_sum(tf.where(is_picked, 1 - chances, 0.0)), tf.reduce_sum(tf.where(is_picked, 0.0, chances))]
    )
    total = tf.reduce_sum(errors)
    reach = errors * (rule.reach_below, rule.reach_above) + rule.deviations * tf.sqrt(total)
    return reach, (1 + total) ** -rule.exactness
