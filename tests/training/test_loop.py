import signal

import keras
import numpy as np
import pytest
import tensorflow as tf
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tests.support.regression import Regression
from tests.support.signals import signalled_at
from tfcount import TfcountError, configuration
from tfcount.io import weights
from tfcount.training.loop import Loop
from tfcount.training.workdir import Progress, Run, Workdir


def run(task, path, **overrides):
    overrides = {"max_steps": 8, "checkpoint_steps": 2, "warmup_steps": 2, "patience": 0, "batch_size": 4} | overrides
    config, workdir = configuration.load("counter", {key: str(v) for key, v in overrides.items()}), Workdir(path)
    with workdir.claimed(Run(config.to_dict())):
        return Loop(task, config, workdir).run()


def checkpoints(path):
    return sorted((path / "checkpoints").iterdir())


def assert_same_weights(first, second):
    for one, other in zip(first.network.get_weights(), second.network.get_weights(), strict=True):
        np.testing.assert_array_equal(one, other)


def test_it_stops_early_and_keeps_the_best(tmp_path):
    task = Regression(scores=[0, 5, 4, 5, 9])
    progress = run(task, tmp_path, patience=2)
    assert (progress.step, progress.best_step, progress.best, len(task.saved)) == (6, 2, {"score": 5}, 2)
    assert progress.first == {"score": 0}
    events = EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    assert [(e.step, tf.make_ndarray(e.tensor_proto)) for e in events.Tensors("dev/score")][:2] == [(0, 0), (2, 5)]
    assert [event.step for event in events.Tensors("train/loss")] == [2, 4, 6]


def test_the_lower_rmse_settles_a_tie(tmp_path):
    task, errors = Regression(), iter([3.26, 2.05, 2.5, 2.05, 9])
    task.evaluate = lambda: {"score": 25, "rmse": next(errors)}
    assert run(task, tmp_path).best_step == 2


def test_sigterm_saves_first_and_the_resumed_run_equals_an_unbroken_one(tmp_path):
    with signalled_at(3, signal.SIGTERM), pytest.raises(KeyboardInterrupt):
        run(Regression(), tmp_path / "broken")
    assert checkpoints(tmp_path / "broken")[-1].name == "step-000000003.safetensors"
    resumed, unbroken = Regression(scores=[2, 3, 4]), Regression()
    assert run(resumed, tmp_path / "broken") == run(unbroken, tmp_path / "unbroken")
    assert_same_weights(resumed, unbroken)


def test_a_damaged_checkpoint_gives_way_to_the_one_before(tmp_path):
    first, second = Regression(), Regression()
    run(first, tmp_path)
    checkpoints(tmp_path)[-1].write_bytes(b"half")
    assert run(second, tmp_path).step == 8
    assert_same_weights(first, second)


def test_a_loss_that_is_not_finite_stops_the_run(tmp_path):
    with pytest.raises(TfcountError, match="loss is not finite at step 4"):
        run(Regression(poisoned_step=3), tmp_path)
    assert [path.name for path in checkpoints(tmp_path)] == ["step-000000002.safetensors"]


def test_a_workdir_belongs_to_one_run(tmp_path):
    run(Regression(), tmp_path / "run", max_steps=2)
    assert run(Regression(), tmp_path / "run", max_steps=4).step == 4
    with pytest.raises(TfcountError, match="holds a run with seed=0, not 1"):
        run(Regression(), tmp_path / "run", seed=1)
    with pytest.raises(TfcountError, match="holds something else"):
        run(Regression(), tmp_path)
    with (
        Workdir(tmp_path / "busy").claimed(configuration.load("counter"), {}),
        pytest.raises(TfcountError, match="another run is using it"),
    ):
        run(Regression(), tmp_path / "busy")


def test_a_checkpoint_without_the_first_figures_resumes(tmp_path):
    run(Regression(), tmp_path, max_steps=2)
    stored = {"optimizer/iterations": keras.Variable(7, dtype="int64")}
    for prefix in ("", "optimizer/momentum/", "optimizer/velocity/"):
        stored[f"{prefix}network/dense/kernel"] = keras.Variable(np.full((3, 1), 100.0, "f"))
        stored[f"{prefix}network/dense/bias"] = keras.Variable([100.0])
    notes = {"step": 7, "best_step": 6, "best": {"score": 9}, "evaluations_since_best": 0}
    weights.write(tmp_path / "checkpoints/step-000000007.safetensors", stored, notes)
    assert run(task := Regression(), tmp_path) == Progress(8, 6, {"score": 9}, 1)
    assert task.network.get_weights()[1] == pytest.approx(100, abs=0.1)
