import json
import signal
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tfcount
from tests.conftest import ROOT
from tests.support import generated_scenes
from tests.support.processes import finish, flags, last_checkpoint, training, wait_for_checkpoint
from tfcount import TfcountError, configuration
from tfcount.training import cluster
from tfcount.training.batching import BatchPart
from tfcount.wording import describe_figures

# No dropout, a batch that does not divide evenly, and a limit that clips every step
DETERMINISTIC = {"embedding_units": 3, "lstm_units": 4, "units": 5, "max_words": 3, "dropout": 0, "grounding_weight": 0}
DETERMINISTIC |= {"batch_size": 7, "clip_norm": 0.01, "learning_rate": 0.02, "plateau_steps": 2, "patience": 0}
DETERMINISTIC |= {"max_steps": 12, "checkpoint_steps": 6}


@pytest.fixture(scope="session")
def scenes_to_count(tmp_path_factory):
    return generated_scenes.write(tmp_path_factory.mktemp("scenes"), "train", 13, 1).path


def command(records, workdir, config="howmany_softcount", settings=DETERMINISTIC):
    return [f"--config={config}", f"--train={records}", f"--dev={records}", f"--workdir={workdir}", *flags(settings)]


def on_one_device(records, workdir, config="howmany_softcount", settings=DETERMINISTIC):
    config = configuration.load(config, {key: str(value) for key, value in settings.items()})
    return tfcount.train(config, train=[records], dev=[records], workdir=workdir)


def assert_alike(workdir, expected):
    """Adam's moments too, since its updates do not show the gradients' scale."""
    ours, theirs = last_checkpoint(workdir), last_checkpoint(expected)
    assert set(ours) == set(theirs)
    for name, values in theirs.items():
        tolerance = 1e-3 * np.abs(values).max() + 1e-9 if name.startswith("optimizer") else 1e-4
        np.testing.assert_allclose(ours[name], values, atol=tolerance, err_msg=name)


@given(st.integers(1, 50), st.integers(1, 50))
def test_shards_divide_a_batch_evenly(size, count):
    parts = [BatchPart(index, count).rows(size) for index in range(count)]
    assert [row for part in parts for row in part] == list(range(size))
    assert max(map(len, parts)) - min(map(len, parts)) <= 1


@pytest.mark.parametrize(
    ("workers", "devices", "changes"),
    [
        (2, 1, {}),
        pytest.param(1, 2, {}, marks=pytest.mark.slow),
        pytest.param(1, 2, {"xla": True, "clip_norm": 0}, marks=pytest.mark.slow),
        pytest.param(2, 1, {"xla": True}, marks=pytest.mark.slow),
    ],
)
def test_replicas_end_with_one_device_s_weights_and_figures(scenes_to_count, tmp_path, workers, devices, changes):
    settings = DETERMINISTIC | changes
    commands = [command(scenes_to_count, tmp_path / f"worker{index}", settings=settings) for index in range(workers)]
    with training(*commands, devices=devices) as processes:
        best = on_one_device(scenes_to_count, tmp_path / "alone", settings=settings).best
        chief, *_ = finish(processes)
    assert "Training on 2 CPUs" in chief and chief.endswith(f"Dev: {describe_figures(best)}\n")
    assert_alike(tmp_path / "worker0", tmp_path / "alone")
    assert not (tmp_path / "worker1").exists()


@pytest.mark.slow
@pytest.mark.parametrize(("workers", "devices"), [(1, 2), (2, 1)])
def test_a_captioner_and_its_backbone_do_too(scene_records, small_captioner, tmp_path, workers, devices):
    settings = small_captioner | {"dropout": 0, "feature_dropout": 0, "region_units": 8, "clip_norm": 0.1}
    settings |= {"batch_size": 3, "backbone_learning_rate": 1e-5}
    with training(
        *[command(scene_records, tmp_path / "run", "captioner", settings)] * workers, devices=devices
    ) as runs:
        on_one_device(scene_records, tmp_path / "alone", "captioner", settings)
        finish(runs)
    assert_alike(tmp_path / "run", tmp_path / "alone")


@pytest.mark.slow
@pytest.mark.parametrize(("workers", "devices"), [(1, 2), (2, 1)])
def test_the_counter_trains_compiled_in_float16(tiny_config_file, tiny_records, tmp_path, workers, devices):
    arguments = command(tiny_records, tmp_path, tiny_config_file, {"xla": True, "precision": "mixed_float16"})
    with training(*[arguments] * workers, devices=devices) as processes:
        finish(processes)
    assert all(np.isfinite(values).all() for values in last_checkpoint(tmp_path).values())


@pytest.mark.slow
def test_replicas_draw_different_samples():
    draws = json.loads(subprocess.check_output([sys.executable, "-m", "tests.support.draws"], cwd=ROOT))
    assert len({*draws["step 0"], *draws["step 1"]}) == 4
    assert draws["step 0 again"] == draws["step 0"]


@pytest.mark.slow
@pytest.mark.parametrize(("victim", "number"), [(0, signal.SIGKILL), (1, signal.SIGKILL), (1, signal.SIGTERM)])
def test_when_a_worker_is_lost_the_other_stops_and_both_go_on(scenes_to_count, tmp_path, victim, number):
    settings = DETERMINISTIC | {"max_steps": 300, "checkpoint_steps": 20, "dropout": 0.3}
    broken, whole = (command(scenes_to_count, tmp_path / name, settings=settings) for name in ("broken", "whole"))
    with training(broken, broken) as processes:
        wait_for_checkpoint(tmp_path / "broken", processes)
        processes[victim].send_signal(number)
        (other,) = finish([processes[1 - victim]], 130 if number == signal.SIGTERM else 1)
    assert ("Saved step" if number == signal.SIGTERM else "Another worker has stopped") in other
    with training(broken, broken) as resumed, training(whole, whole) as unbroken:
        assert all("Resuming from step" in output for output in finish(resumed))
        finish(unbroken)
    np.testing.assert_equal(last_checkpoint(tmp_path / "broken"), last_checkpoint(tmp_path / "whole"))


@pytest.mark.slow
def test_workers_must_agree(scenes_to_count, tmp_path):
    with training(command(scenes_to_count, tmp_path), [*command(scenes_to_count, tmp_path), "--config.seed=1"]) as runs:
        assert "This worker's --config.seed is not the chief's" in finish(runs, 1)[1]


@pytest.mark.slow
def test_each_device_needs_a_row(scenes_to_count, tmp_path):
    with training(command(scenes_to_count, tmp_path, settings={"batch_size": 1}), devices=2) as processes:
        assert "A batch of 1 cannot be divided among 2 devices" in finish(processes, 1)[0]


def test_the_chief_comes_first(monkeypatch):
    roles = {"worker": ["a:1", "b:1"], "chief": ["c:1"]}
    monkeypatch.setenv("TF_CONFIG", json.dumps({"cluster": roles, "task": {"type": "worker", "index": 0}}))
    assert (cluster.from_environment(), cluster.is_chief()) == (cluster.Cluster(("c:1", "a:1", "b:1"), 1), False)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{'cluster': 1}", "not JSON"),
        ("[]", "must be an object"),
        ('{"cluster": {"worker": "a:1,b:1"}}', "list of host:port"),
        ('{"cluster": {"worker": ["a:1", "a:1"]}}', "an address twice"),
        ('{"cluster": {"worker": ["a:1"], "ps": ["b:1"]}}', "no ps"),
        ('{"cluster": {"worker": ["a:1", "b:1"]}, "task": {"type": "worker", "index": 2}}', "its task must"),
    ],
)
def test_a_wrong_tf_config_is_refused(monkeypatch, text, cause):
    monkeypatch.setenv("TF_CONFIG", text)
    with pytest.raises(TfcountError, match=cause):
        cluster.from_environment()
