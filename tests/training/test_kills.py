"""`train` in real processes, killed or out of disk space, with dropout, sampling and augmentation on."""

import shutil

import numpy as np
import pytest
import safetensors.numpy

import tfcount
from tests.support import kills
from tests.support.processes import flags, last_checkpoint


@pytest.fixture
def counter_run(tiny_config_file, tiny_records):
    return ["train", f"--config={tiny_config_file}", f"--train={tiny_records}"]


@pytest.fixture
def captioner_run(small_captioner, scene_records):
    settings = small_captioner | {"crop": 0.3, "region_units": 8, "patience": 0}
    return ["train", "--config=captioner", f"--train={scene_records}", *flags(settings)]


def finished(command, workdir):
    outcome = kills.run(*command, f"--workdir={workdir}")
    assert outcome.status == 0 and "damaged" not in outcome.err, outcome.err
    return outcome


def assert_same_end(workdir, expected):
    np.testing.assert_equal(last_checkpoint(workdir), last_checkpoint(expected))
    np.testing.assert_equal(
        *(safetensors.numpy.load_file(w / "model/weights.safetensors") for w in (workdir, expected))
    )


@pytest.mark.slow
@pytest.mark.parametrize(("run", "steps", "number"), [("counter_run", 600, 20), ("captioner_run", 200, 5)])
def test_killed_at_random_times_it_ends_as_an_unbroken_run(request, run, steps, number, tmp_path):
    command = [*request.getfixturevalue(run), *flags({"max_steps": steps, "checkpoint_steps": 10})]
    whole, broken, resumed = tmp_path / "whole", tmp_path / "broken", []

    def attempt(kill_after):
        outcome = kills.run(*command, f"--workdir={broken}", kill_after=kill_after)
        resumed.append("Resuming from step" in outcome.err)
        if not outcome.was_killed:
            assert_same_end(broken, whole)
            shutil.rmtree(broken)
        return outcome

    kills.at_random_times(number, finished(command, whole).seconds, attempt)
    resumed.append("Resuming from step" in finished(command, broken).err)
    assert_same_end(broken, whole)
    assert any(resumed)


@pytest.mark.slow
def test_a_full_disk_gives_one_line_and_loses_nothing(counter_run, subject_config_file, tmp_path):
    command = [*counter_run, f"--config={subject_config_file}", *flags({"max_steps": 300, "checkpoint_steps": 1})]
    finished(command, tmp_path / "whole")
    patterns = ("model/weights*", "checkpoints/*", "tensorboard/*")
    model, checkpoint, events = (max((tmp_path / "whole").glob(pattern)).stat().st_size for pattern in patterns)
    assert model < checkpoint < events - 1000
    described = (tmp_path / "whole/run.json").stat().st_size
    for limit, culprit in ((100, "run.json"), (described + 100, "cache"), (events - 1000, "tensorboard")):
        outcome = kills.run(*command, f"--workdir={tmp_path / 'full'}", max_file_bytes=limit)
        assert outcome.status == 1 and "Traceback" not in outcome.err, outcome.err
        assert culprit in outcome.err.splitlines()[-1] and "cannot be written" in outcome.err.splitlines()[-1]
    tfcount.load(tmp_path / "full")
    assert "Resuming from step" in finished(command, tmp_path / "full").err
    assert_same_end(tmp_path / "full", tmp_path / "whole")


@pytest.mark.slow
def test_killed_between_checkpoints_it_resumes_and_ends_as_an_unbroken_run(counter_run, tmp_path):
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    finished(counter_run, whole)
    assert kills.run(*counter_run, f"--workdir={broken}", kill_at_change=(broken / "checkpoints", 7)).was_killed
    assert "Resuming from step 2" in finished(counter_run, broken).err
    assert_same_end(broken, whole)
