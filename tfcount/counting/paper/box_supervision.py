"""Teaches IRLC which regions to pick, where the true boxes are known. Counts alone only tell it how many."""

from keras import ops

from tfcount.layers import geometry, selection
from tfcount.measures.box_matching import MATCH_IOU
from tfcount.types import HeadOutputs, Tensor


def box_loss(outputs: HeadOutputs, boxes: Tensor, true_boxes: Tensor, pick_weight: float) -> Tensor:
    """A logistic loss, `(B,)`, on the test that the greedy pass makes: is a region's logit above the stop logit?

    It should be for any region that matches an object not yet counted. A teacher counts the one of those that the
    model likes best, until there is none. The loss is summed over regions, and averaged over the teacher's steps.

    Args:
        outputs: What `IRLC` returned.
        boxes: The regions, `(B, N, 4)`.
        true_boxes: `(B, max_count, 4)`, padded with boxes that have no area.
        pick_weight: How much more it costs to miss a match than to want a region that is none.
    """
    logits, interactions = outputs["logits"], outputs["interactions"]
    stop, max_count = boxes.shape[1], true_boxes.shape[1]
    iou = geometry.overlaps(boxes, true_boxes)[0]
    matches = ops.one_hot(ops.argmax(iou, axis=-1), max_count) * ops.cast(iou >= MATCH_IOU, "float32")

    def is_wanted(counted: Tensor) -> Tensor:
        """From the regions counted so far to those that match an object that is left. Both are `(B, T, N)`."""
        is_left = 1 - ops.minimum(ops.matmul(counted, matches), 1.0)
        return ops.matmul(is_left, ops.swapaxes(matches, 1, 2)) > 0

    def teacher(step: Tensor, logits: Tensor, actions: Tensor) -> Tensor:
        wanted = is_wanted(ops.sum(ops.one_hot(actions, stop + 1), axis=2)[..., :-1])
        best = ops.argmax(ops.where(wanted, logits[..., :-1], selection.EXCLUDED), axis=-1)
        return ops.where(ops.any(wanted, axis=-1), best, stop)

    actions = selection.roll_out(logits, interactions, teacher, 1, max_count + 1)
    seen = selection.step_logits(logits, interactions, actions)[:, 0]
    margins = seen[..., :-1] - seen[..., -1:]
    taken = ops.one_hot(actions[:, 0], stop + 1)[..., :-1]
    wanted = is_wanted(ops.cumsum(taken, axis=1) - taken)
    losses = ops.where(wanted, pick_weight * ops.softplus(-margins), ops.softplus(margins))
    live = selection.decided(actions, stop)[:, 0]
    return ops.sum(live * ops.sum(losses, axis=-1), axis=-1) / ops.sum(live, axis=-1)
