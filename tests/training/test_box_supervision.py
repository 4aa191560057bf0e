import numpy as np
import pytest

from tfcount.training.box_supervision import box_loss

LEFT, RIGHT, BETWEEN, NONE = [0, 0, 0.3, 1], [0.7, 0, 1, 1], [0.4, 0, 0.6, 1], [0, 0, 0, 0]


@pytest.mark.parametrize(
    ("true_boxes", "expected"),
    [
        # The odds are 1:2:3:4 for the regions and 10 for stopping. Both copies of LEFT are right at first.
        ([NONE, NONE], -np.log(10 / 20)),
        ([LEFT, NONE], -(2 * np.log(3 / 20) + np.log(10 / 18)) / np.sqrt(2)),
        ([LEFT, RIGHT], -(2 * np.log(6 / 20) + 2 * np.log(3 / 17) + np.log(10 / 15)) / np.sqrt(3)),
    ],
)
def test_by_hand(true_boxes, expected):
    outputs = {"logits": np.log([[1, 2, 3, 4, 10]], dtype="f"), "interactions": np.zeros((1, 4, 4), "f")}
    loss = box_loss(outputs, np.array([[LEFT, LEFT, RIGHT, BETWEEN]], "f"), np.array([true_boxes], "f"))
    assert float(loss[0]) == pytest.approx(expected, 1e-5)
