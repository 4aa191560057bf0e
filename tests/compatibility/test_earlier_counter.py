"""Commands that named `counter` go on with what they stored when that was the model that `counter_v1` is."""

import json
import shutil

import pytest

from tests.conftest import ROOT
from tfcount import configuration
from tfcount.configuration.schema import Config
from tfcount.saving.model_folder import ModelFolder

RELEASED_WEIGHTS = "c3aa76c0c57c8c6f01e9cd6645608701"
QUICK = ("--config.max_steps=1", "--config.xla=False", "--config.batch_size=2")


@pytest.fixture
def train(cli, real_backbone, tmp_path):
    (table := tmp_path / "t.csv").write_text("image,question,count\ncoins.jpg,coins,18")
    records = tmp_path / "records"
    cli(
        "prepare",
        "questions",
        f"--questions={table}",
        f"--images={ROOT / 'examples'}",
        "--config=counter_v1",
        f"--output={records}",
    )
    return lambda *flags: cli(
        "train", f"--train={records}", f"--dev={records}", f"--workdir={tmp_path / 'run'}", *QUICK, *flags
    )


def test_the_released_weights_and_features_are_kept():
    assert ModelFolder.open("counter_v1", Config).fingerprint() == RELEASED_WEIGHTS
    assert configuration.load("counter").patch_features() == configuration.load("counter_v1").patch_features()


def test_a_run_is_resumed_and_a_model_is_tuned_by_the_same_commands(train, tmp_path):
    assert train("--config=counter_v1", "--init_from=counter_v1").status == 0
    resumed = train("--config=counter", "--init_from=counter")
    assert (
        resumed.status == 0 and "Already finished at step 1" in resumed.err and "`counter_v1` stands in" in resumed.err
    )

    shutil.move(tmp_path / "run", tmp_path / "old")
    (tmp_path / "mine.py").write_text("from tfcount.configs.counter import get_config")
    assert train(f"--config={tmp_path / 'mine.py'}", f"--init_from={tmp_path / 'old'}").status == 0
    assert json.loads((tmp_path / "run/model/model.json").read_text())["format_version"] == 1
