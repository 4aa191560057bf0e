"""Reads a request's examples and zone in a graph, as `Guides` does in Python."""

import tensorflow as tf
from tfcount.export.sent_photograph import SentPhotograph

from tfcount.counting import zones
from tfcount.counting.counter import Drawn
from tfcount.formats import guides
from tfcount.types import Tensor

_NUMBER = r"-?(?:\d{1,9}(?:\.\d*)?|\.\d+)(?:[eE]-\d{1,2})?"


def read(
    photograph: SentPhotograph, examples: Tensor, counter_examples: Tensor, source: Tensor, zone: Tensor
) -> tuple[Drawn, Tensor]:
    """Takes one row of each input. Also returns its error, or ""."""
    is_own = source == ""
    other, error = SentPhotograph.read(source, "source", photograph.table)
    other = SentPhotograph._make([*tf.cond(is_own, lambda: photograph[:-1], lambda: other[:-1]), photograph.table])
    size = tf.cast(photograph.size, tf.float32)
    given = tf.concat([examples, counter_examples], axis=0)
    signs = tf.concat([tf.ones_like(examples[:, 0]), -tf.ones_like(counter_examples[:, 0])], axis=0)
    is_real = tf.reduce_any(given != given[:, :1], axis=1)  # Padding, the server's too, is one repeated value.
    given, signs = tf.boolean_mask(given, is_real), tf.boolean_mask(signs, is_real)
    limits = tf.cast(tf.tile(other.size, [2]), tf.float32)
    boxes = given * tf.where(tf.reduce_max(given) <= 1, limits, 1.0)
    clipped = tf.clip_by_value(boxes, 0.0, limits)

    words = tf.strings.split(tf.strings.regex_replace(zone, r"[\[\](),;]", " "))
    is_readable = tf.reduce_all(tf.strings.regex_full_match(words, _NUMBER)) & (tf.size(words) % 2 == 0)
    corners = tf.reshape(tf.strings.to_number(words[: tf.where(is_readable, tf.size(words), 0)]), (-1, 2))
    corners = zones.polygon(corners * tf.where(tf.reduce_max(corners) <= 1, size, 1.0))
    x, y = tf.unstack(corners - corners[:1], 2, axis=1)
    has_zone, is_too_long = tf.size(corners) > 0, tf.size(x) > guides.MOST_CORNERS
    is_flat = tf.reduce_all(x[: guides.MOST_CORNERS, None] * y == y[: guides.MOST_CORNERS, None] * x)
    is_outside = tf.reduce_any((tf.reduce_min(corners, 0) >= size) | (tf.reduce_max(corners, 0) <= 0))
    error = tf.where(is_own | (error == ""), "", "examples_from: " + error)
    of_each = [tf.boolean_mask(given, own) for own in (signs > 0, signs < 0)]
    problems = {
        f"there are more than {guides.MOST_BOXES} boxes of one kind.": tf.maximum(
            tf.shape(of_each[0])[0], tf.shape(of_each[1])[0]
        )
        > guides.MOST_BOXES,
        "a box is both an example and a counter-example.": tf.reduce_any(
            tf.reduce_all(of_each[0][: guides.MOST_BOXES, None] == of_each[1], axis=-1)
        ),
        "a box lies outside the photograph.": ~tf.reduce_all(tf.abs(boxes - clipped) <= guides.OVERHANG * limits),
        "a box has no area. A box is [x0, y0, x1, y1].": tf.reduce_any(clipped[:, 2:] - clipped[:, :2] < 1),
        "examples_from is given, but no examples.": ~is_own & (tf.size(signs) == 0),
        f"zone must be text such as [[x, y], ...], with up to {guides.MOST_CORNERS} corners.": ~is_readable
        | is_too_long,
        "the zone has no area.": has_zone & is_flat,
        "the zone lies outside the photograph.": has_zone & is_outside,
    }
    for message, is_so in problems.items():
        error = tf.where((error == "") & is_so, message, error)
    return Drawn(clipped, signs, corners, other, is_own), error
