import numpy as np
import pytest

from tfcount.counting.paper.box_supervision import box_loss

LEFT, RIGHT, BETWEEN, NONE = [0, 0, 0.3, 1], [0.7, 0, 1, 1], [0.4, 0, 0.6, 1], [0, 0, 0, 0]


# The regions' odds against stopping are 1, 2, 3 and 4. At odds k, a region costs log(1 + k) if it is not wanted, and
# 2 log(1 + 1/k) if it is. Each step below lists what goes into those logarithms.
@pytest.mark.parametrize(
    ("true_boxes", "steps"),
    [
        ([NONE, NONE], [[2, 3, 4, 5]]),
        ([LEFT, NONE], [[2**2, 1.5**2, 4, 5], [2, 4, 5]]),
        ([LEFT, RIGHT], [[2**2, 1.5**2, (4 / 3) ** 2, 5], [2**2, 1.5**2, 5], [2, 5]]),
    ],
)
def test_by_hand(true_boxes, steps):
    outputs = {"logits": np.log([[1, 2, 3, 4, 1]], dtype="f"), "interactions": np.zeros((1, 4, 4), "f")}
    loss = box_loss(outputs, np.array([[LEFT, LEFT, RIGHT, BETWEEN]], "f"), np.array([true_boxes], "f"), pick_weight=2)
    assert float(loss[0]) == pytest.approx(np.mean([np.log(step).sum() for step in steps]), 1e-5)
