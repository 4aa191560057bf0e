"""Tells a list's kinds apart, where the detector takes the same objects for several of them.

The objects are clustered by their looks, and the name check chooses a kind for each cluster's most typical member.
"""

from collections.abc import Callable

import tensorflow as tf

from tfcount.counting.tiled.matching import clusters, name_check, search
from tfcount.counting.tiled.matching.passes import SAME, Passes, typical_side
from tfcount.counting.tiled.totals import Total
from tfcount.counting.tiled.views import Networks
from tfcount.layers import geometry
from tfcount.types import Tensor

_CLUSTERS, _CROP_SIDES, _LEAST_IOU = 8, 1.4, 0.25


def tell_apart(total: Total, kinds: Tensor, passes: Passes, networks: Networks) -> Total:
    """An object that two kinds have found is counted once."""
    found, boxes = total.found, total.found.boxes * passes.photograph.scale
    number = tf.range(tf.size(found.scores))
    is_rival = (search.gaps(boxes, boxes) < SAME) & (total.kinds[:, None] != total.kinds)
    is_rival &= geometry.overlaps(boxes, boxes)[0] > _LEAST_IOU  # A pill in the middle of its tray is no rival of that.
    is_better = (found.scores[:, None] > found.scores) | (
        (found.scores[:, None] == found.scores) & (number[:, None] < number)
    )
    is_kept = ~tf.reduce_any(is_rival & is_better, axis=0)

    def sorted_out() -> Total:
        own, scores, labels = (tf.boolean_mask(values, is_kept) for values in (boxes, found.scores, total.kinds))
        is_contested = tf.boolean_mask(tf.reduce_any(is_rival, axis=0), is_kept)
        is_asked = is_contested | (tf.reduce_mean(tf.cast(is_contested, tf.float32)) > 0.5)
        labels = tf.where(is_asked, _kinds_by_looks(own, kinds, passes, networks), labels)
        return Total(found._replace(boxes=own / passes.photograph.scale, scores=scores), labels, total.flags)

    return tf.cond(tf.reduce_all(is_kept), lambda: total, sorted_out)


def _kinds_by_looks(boxes: Tensor, kinds: Tensor, passes: Passes, networks: Networks) -> Tensor:
    members, typical = clusters.by_looks(passes.describe(boxes, passes.sheet(typical_side(boxes))), _CLUSTERS)
    photograph = passes.photograph

    def crop_code(at: Tensor) -> Tensor:
        return photograph.image_code(name_check.around(boxes[typical[at]], _CROP_SIDES, photograph.size))

    names = _stacked(lambda at: networks.name_code(kinds[at][None]), tf.size(kinds))
    fits = tf.matmul(_stacked(crop_code, tf.size(typical)), names, transpose_b=True)
    return tf.gather(tf.argmax(fits, axis=1, output_type=tf.int32), members)


def _stacked(one: Callable[[Tensor], Tensor], number: Tensor) -> Tensor:
    """Is `tf.map_fn` without AutoGraph, which would rewrite Python's own steps."""
    start = (0, tf.TensorArray(tf.float32, number))
    return tf.while_loop(
        lambda at, _: at < number, lambda at, done: (at + 1, done.write(at, one(at))), start, parallel_iterations=1
    )[1].stack()
