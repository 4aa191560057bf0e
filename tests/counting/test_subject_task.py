import numpy as np
import pytest

from tfcount import TfcountError, configuration
from tfcount.counting.by_subject.selected_regions import Kind, cache_regions
from tfcount.counting.by_subject.task import CountingTask, split_by_image
from tfcount.records.record_folder import RecordFolder
from tfcount.saving.model_folder import ModelFolder
from tfcount.workflows import train as run


@pytest.fixture(scope="module")
def model_and_examples(tiny_model, tiny_records, tmp_path_factory):
    model = ModelFolder.open(tiny_model).load()
    return model, cache_regions(model, [RecordFolder.open(tiny_records)], tmp_path_factory.mktemp("cache"))


@pytest.mark.parametrize(("share", "dev_images"), [(0, 1), (0.3, 3), (0.99, 9)])
def test_dev_is_split_off_by_image(model_and_examples, share, dev_images):
    examples = model_and_examples[1]
    train, dev = (set(examples.column("draw")[split.indices]) for split in split_by_image(examples, share))
    assert (len(train), len(dev), train & dev) == (10 - dev_images, dev_images, set())


def test_each_kind_of_label_gets_its_share(model_and_examples):
    model, examples = model_and_examples
    kinds = [batch["kind"] for batch in CountingTask(model, *split_by_image(examples, 0.1)).batches(first_step=0)]
    assert np.mean(examples.column("kind") == Kind.BOXES) == 0.2  # Of "dog", "cat" and an unlikely subject
    wanted = model.config.share_boxes / (model.config.share_boxes + model.config.share_absent)
    assert np.mean(np.concatenate(kinds) == Kind.BOXES) == pytest.approx(wanted, abs=0.15)


def test_a_killed_run_ends_as_an_unbroken_one_does(tiny_config, tiny_records, tmp_path, monkeypatch):
    evaluate, calls = CountingTask.evaluate, []

    def dies_at_step_four(task):
        calls.append(1)
        return 1 / 0 if len(calls) == 3 else evaluate(task)

    monkeypatch.setattr(CountingTask, "evaluate", dies_at_step_four)
    with pytest.raises(ZeroDivisionError):
        run.train(tiny_config, [tiny_records], [], tmp_path / "broken")
    for name in ("broken", "unbroken"):
        run.train(tiny_config, [tiny_records], [], tmp_path / name)
    for file in ("checkpoints/step-000000006.safetensors", "model/weights.safetensors"):
        assert (tmp_path / "broken" / file).read_bytes() == (tmp_path / "unbroken" / file).read_bytes()


def test_it_learns_its_training_set(tiny_config_file, tiny_records, tmp_path):
    overrides = {
        "max_steps": 300,
        "checkpoint_steps": 100,
        "dropout": 0,
        "box_weight": 0,
        "batch_size": 32,
        "units": 32,
        "xla": True,
    }
    config = configuration.load(str(tiny_config_file), {key: str(value) for key, value in overrides.items()})
    assert run.train(config, [tiny_records], [tiny_records], tmp_path).best["score"] >= 85


def test_init_from_needs_the_same_architecture(tiny_config_file, tiny_model, tiny_records, tmp_path):
    config = configuration.load(str(tiny_config_file), {"units": "9"})
    with pytest.raises(TfcountError, match="that model has units=8"):
        run.train(config, [tiny_records], [], tmp_path, init_from=str(tiny_model))
