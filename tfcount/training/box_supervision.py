"""Teaches IRLC which regions to pick, where the true boxes are known. Counts alone only tell it how many."""

from keras import ops

from tfcount._types import Tensor
from tfcount.layers import geometry, selection
from tfcount.metrics.boxes import MATCH_IOU

# Missing an object costs more than counting a doubtful one: a box just short of a match still counts a real object.
_PICK_WEIGHT = 2.0


def box_loss(outputs: dict[str, Tensor], boxes: Tensor, true_boxes: Tensor) -> Tensor:
    """The negative log-likelihood, `(B,)`, of acting as a teacher who knows the true boxes would.

    At each step, any region that matches an object not yet counted is a right pick, and the teacher takes the one
    that the model likes best. When there is none, stopping is right.

    Args:
        outputs: What `IRLC` returned.
        boxes: The regions, `(B, N, 4)`.
        true_boxes: `(B, max_count, 4)`, padded with boxes that have no area.
    """
    logits, interactions = outputs["logits"], outputs["interactions"]
    stop, max_count = boxes.shape[1], true_boxes.shape[1]
    iou = geometry.overlaps(boxes, true_boxes)[0]
    matches = ops.one_hot(ops.argmax(iou, axis=-1), max_count) * ops.cast(iou >= MATCH_IOU, "float32")

    def right_actions(counted: Tensor) -> Tensor:
        """From the regions counted so far, `(B, T, N)`, to `(B, T, N + 1)`."""
        is_left = 1 - ops.minimum(ops.matmul(counted, matches), 1.0)
        picks = ops.matmul(is_left, ops.swapaxes(matches, 1, 2)) > 0
        return ops.concatenate([picks, ~ops.any(picks, axis=-1, keepdims=True)], axis=-1)

    def teacher(step: Tensor, logits: Tensor, actions: Tensor) -> Tensor:
        counted = ops.sum(ops.one_hot(actions, stop + 1), axis=2)[..., :-1]
        return ops.argmax(ops.where(right_actions(counted), logits, selection.EXCLUDED), axis=-1)

    actions = selection.roll_out(logits, interactions, teacher, 1, max_count + 1)
    taken = ops.one_hot(actions[:, 0], stop + 1)[..., :-1]
    right = right_actions(ops.cumsum(taken, axis=1) - taken)
    log_chances = ops.log_softmax(selection.step_logits(logits, interactions, actions)[:, 0])
    log_likelihoods = ops.logsumexp(ops.where(right, log_chances, selection.EXCLUDED), axis=-1)
    live = selection.decided(actions, stop)[:, 0]
    weights = live * ops.where(actions[:, 0] == stop, 1.0, _PICK_WEIGHT)
    return -ops.sum(weights * log_likelihoods, axis=-1) / ops.sqrt(ops.sum(live, axis=-1))
