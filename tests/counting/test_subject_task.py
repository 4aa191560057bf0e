import numpy as np
import pytest

import tfcount
from tfcount import TfcountError, configuration
from tfcount.counting.paper.subject_task import SubjectTask, _Label
from tfcount.records.record_folder import RecordFolder
from tfcount.training.task import Inputs


@pytest.fixture(scope="module")
def make_task(subject_config, tiny_records, tmp_path_factory):
    cache = tmp_path_factory.mktemp("cache")

    def make(dev_share):
        config = configuration.load(subject_config, {"dev_share": dev_share})
        task = SubjectTask(Inputs(config, [RecordFolder.open(tiny_records)]))
        task.fill_cache(cache)
        return task

    return make


@pytest.mark.parametrize(("share", "dev_images"), [(0, 1), (0.3, 3), (0.99, 9)])
def test_dev_is_split_off_by_image(make_task, share, dev_images):
    task = make_task(share)
    train, dev = (set(split.column("split_hash")) for split in (task.train, task.dev))
    assert (len(train), len(dev), train & dev) == (10 - dev_images, dev_images, set())


def test_each_kind_of_label_gets_its_share(make_task):
    task = make_task(0.1)
    labels = [batch["label"] for batch in task.batches(first_step=0)]
    assert np.mean(task.train.table["label"] == _Label.BOXES) == 0.2  # Of "dog", "cat" and an unlikely subject
    wanted = task.config.share_boxes / (task.config.share_boxes + task.config.share_absent)
    assert np.mean(np.concatenate(labels) == _Label.BOXES) == pytest.approx(wanted, abs=0.15)


@pytest.mark.slow
def test_a_killed_run_ends_as_an_unbroken_one_does(subject_config, tiny_records, tmp_path, monkeypatch):
    evaluate, calls = SubjectTask.evaluate, []

    def dies_at_step_four(task):
        calls.append(1)
        return 1 / 0 if len(calls) == 3 else evaluate(task)

    monkeypatch.setattr(SubjectTask, "evaluate", dies_at_step_four)
    with pytest.raises(ZeroDivisionError):
        tfcount.train(subject_config, train=[tiny_records], workdir=tmp_path / "broken")
    for name in ("broken", "unbroken"):
        tfcount.train(subject_config, train=[tiny_records], workdir=tmp_path / name)
    for file in ("checkpoints/step-000000006.safetensors", "model/weights.safetensors"):
        assert (tmp_path / "broken" / file).read_bytes() == (tmp_path / "unbroken" / file).read_bytes()


@pytest.mark.slow
def test_it_learns_its_training_set(subject_config_file, tiny_records, tmp_path):
    overrides = {
        "max_steps": 300,
        "checkpoint_steps": 100,
        "dropout": 0,
        "count_weight": 3,
        "batch_size": 32,
        "units": 32,
        "xla": True,
    }
    config = configuration.load(str(subject_config_file), {key: str(value) for key, value in overrides.items()})
    assert tfcount.train(config, train=[tiny_records], dev=[tiny_records], workdir=tmp_path).best["score"] >= 85


def test_init_from_needs_the_same_architecture(subject_config_file, subject_model, tiny_records, tmp_path):
    config = configuration.load(str(subject_config_file), {"units": "9"})
    with pytest.raises(TfcountError, match="that model has units=8"):
        tfcount.train(config, train=[tiny_records], workdir=tmp_path, init_from=str(subject_model))
