"""Sets up a training run: checks its inputs, builds the model and the task, and starts the loop."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import keras
import numpy as np

from tfcount.configuration import Config
from tfcount.data.example_cache import ExampleCache
from tfcount.data.records import RecordFolder
from tfcount.errors import TfcountError
from tfcount.models.counter import Counter
from tfcount.models.folder import ModelFolder
from tfcount.training.counting import CountingTask, Split, hold_out
from tfcount.training.counting_examples import cache_regions
from tfcount.training.loop import Loop
from tfcount.training.workdir import Progress, Workdir

# What stored weights only make sense with
_INHERITED = (
    "backbone",
    "backbone_revision",
    "prompts",
    "rival_classes",
    "projection_units",
    "units",
    "interaction_units",
)


def train(
    config: Config,
    train_paths: Sequence[Path],
    dev_paths: Sequence[Path],
    workdir_path: Path,
    init_from: str | None = None,
    backbone_dir: Path | None = None,
) -> Progress:
    """Trains a counter, or goes on training it. Without `dev_paths`, `config.dev_share` of the images are dev."""
    train_folders, dev_folders = ([RecordFolder.open(path) for path in paths] for paths in (train_paths, dev_paths))
    for records in (*train_folders, *dev_folders):
        records.check_backbone(config)
    start = None if init_from is None else _starting_model(init_from, config)
    workdir = Workdir(workdir_path)
    data = {
        "--train": [records.manifest["fingerprint"] for records in train_folders],
        "--dev": [records.manifest["fingerprint"] for records in dev_folders],
        "--init_from": start and start.fingerprint(),
    }
    with workdir.claimed(config.to_dict(), data):
        keras.utils.set_random_seed(config.seed)
        model = Counter(config, backbone_dir)
        if start:
            start.restore(model)
        else:
            model.encode_rivals()
        examples = cache_regions(model, train_folders, workdir.cache)
        if dev_folders:
            splits = _whole(examples, "--train"), _whole(cache_regions(model, dev_folders, workdir.cache), "--dev")
        else:
            splits = hold_out(_whole(examples, "--train").cache, config.dev_share)
        progress = Loop(CountingTask(model, *splits), config, workdir).run()
        shutil.rmtree(workdir.cache)
    return progress


def _starting_model(name: str, config: Config) -> ModelFolder:
    start = ModelFolder.open(name)
    for key in _INHERITED:
        if start.config[key] != config[key]:
            raise TfcountError(
                f"--init_from={name}: that model has {key}={start.config[key]!r}, so the config must too."
            )
    return start


def _whole(examples: ExampleCache, flag: str) -> Split:
    if not len(examples):
        raise TfcountError(f"{flag}: none of the questions names anything to count.")
    return Split(examples, np.arange(len(examples)))
