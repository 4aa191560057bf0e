"""A run that was interrupted under a release goes on, given the same batches, to the weights that it would have."""

import numpy as np
import pytest

from tests.compatibility import observe, release_draws
from tests.compatibility.releases import assert_holds, cases

pytestmark = pytest.mark.usefixtures("in_a_copy")

# Shares of how far the release moved the weights. Another batch, random draw or optimizer state is far outside them.
TOLERANCE, HALF_PRECISION_TOLERANCE = 0.01, 0.1


def distance(first, second, names):
    return np.sqrt(sum(np.sum(np.square(first[name].astype(float) - second[name])) for name in names))


@cases("workdirs", quick=("subject", "grid"))
def test_an_interrupted_run_reaches_the_same_result(cli, release, name, frozen, monkeypatch):
    release_draws.use(monkeypatch)
    workdir = f"workdirs/{name}"
    start, _ = observe.weights(observe.last_checkpoint(workdir))
    run = observe.succeed(cli, *frozen["command"], f"--workdir={workdir}")
    today, progress = observe.weights(observe.last_checkpoint(workdir))
    reached, frozen_progress = observe.weights(f"resumed/{name}.safetensors")

    assert f"from step {frozen['interrupted_at']}" in run.err
    assert_holds(progress, frozen_progress, 1e-6)
    assert {key: (today[key].shape, today[key].dtype) for key in reached} == {
        key: (values.shape, values.dtype) for key, values in reached.items()
    }
    tolerance = HALF_PRECISION_TOLERANCE if "--config.precision=mixed_float16" in frozen["command"] else TOLERANCE
    groups = {}
    for key, values in reached.items():
        if values.dtype.kind == "f":
            groups.setdefault("/".join(key.split("/")[: 2 if key.startswith("optimizer") else 1]), []).append(key)
        else:
            np.testing.assert_array_equal(today[key], values, key)
    for group, keys in groups.items():
        assert distance(today, reached, keys) <= tolerance * distance(start, reached, keys), group

    # The model that the resumed run leaves is the one that the release left.
    best, _ = observe.weights(f"{workdir}/model/weights.safetensors")
    frozen_best, _ = observe.weights(f"{frozen['model']}/weights.safetensors")
    frozen_best.pop("calibration", None)  # Earlier releases did not fit it to so small a dev set.
    for key, values in frozen_best.items():
        np.testing.assert_allclose(best[key], values, atol=tolerance / 5, err_msg=key)
