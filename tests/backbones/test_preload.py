import numpy as np
import pytest
import safetensors.numpy

from tfcount.backbones import preload
from tfcount.backbones.checkpoint import Checkpoint

TENSORS = {"tower.a": np.float32([[1, 2, 3], [4, 5, 6]]), "tower.b": np.float16([[7, 8, 9]]), "c": np.array(3, "f")}


@pytest.mark.parametrize("is_begun", [False, True])
def test_each_tensor_is_read_as_float32_however_often(tmp_path, is_begun):
    (tmp_path / "config.json").write_text("{}")
    safetensors.numpy.save_file(TENSORS, tmp_path / preload.WEIGHTS)
    if is_begun:
        preload.begin(str(tmp_path), "", tmp_path, "tower")
    for name, expected in 2 * list(TENSORS.items()):
        np.testing.assert_array_equal(Checkpoint(tmp_path).array(name), expected.astype("f"), strict=True)
    assert Checkpoint(tmp_path).array("tower.a", "tower.b").ravel().tolist() == list(range(1, 10))
