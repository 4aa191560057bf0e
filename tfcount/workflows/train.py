"""Sets up a training run: checks its inputs, builds the task, and starts the loop."""

import contextlib
import dataclasses
import logging
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import keras

from tfcount import configuration, startup
from tfcount.configuration import earlier_captioner, earlier_counter, kinds
from tfcount.configuration.schema import CAPTIONING, Config
from tfcount.counting.config import CounterConfig
from tfcount.errors import TfcountError, UsageError
from tfcount.io import paths, storage
from tfcount.records.record_folder import RecordFolder
from tfcount.saving.model_folder import ModelFolder
from tfcount.training import cluster, replicas
from tfcount.training.loop import Loop
from tfcount.training.task import Inputs
from tfcount.training.workdir import Progress, Workdir
from tfcount.types import PathLike
from tfcount.wording import quantity

_log = logging.getLogger(__name__)


@dataclasses.dataclass(kw_only=True)
class Trained(Progress):
    """A finished run. `model` is the folder of the model from `best_step`, whose dev figures are `best`."""

    model: Path


def train(
    config: configuration.ConfigLike,
    *,
    train: PathLike | Sequence[PathLike],
    workdir: PathLike,
    dev: PathLike | Sequence[PathLike] = (),
    init_from: PathLike | None = None,
    overrides: Mapping[str, Any] | None = None,
    backbone_dir: PathLike | None = None,
    cache: PathLike | None = None,
) -> Trained:
    """Trains a model. If it is interrupted, the same call goes on from the last checkpoint.

    Args:
        config: A config's name, its file, or a dict of keys, with packaged values for the rest.
        train: One or more record folders.
        workdir: The folder for checkpoints, TensorBoard logs and the best model.
        dev: Record folders to choose the best model on. Defaults to a share of the training images.
        init_from: A model folder, or a shipped model's name, to start from.
        overrides: New values for some of the config's keys.
        backbone_dir: A folder with the backbone's files. Defaults to `$TFCOUNT_BACKBONE_DIR`.
        cache: A folder that keeps the regions which a counter selects, for later runs on the same records.

    Raises:
        TfcountError: An input cannot be used, or the workdir holds another run.
    """
    startup.share_gpu()
    path = paths.parse(workdir)
    loaded = _config(config, overrides, path, init_from, paths.one_or_more(train))
    later = Workdir(path).later_keys(loaded)
    loaded = dataclasses.replace(loaded, **{key: later[key] for key in later.keys() - (overrides or {}).keys()})
    if init_from in earlier_counter.RENAMED and earlier_counter.is_its_config(loaded) and not _is_earlier(init_from):
        earlier_counter.announce("This run's config")
        init_from = earlier_counter.NAME
    folders = [[RecordFolder.open(own, loaded.task) for own in paths.one_or_more(group)] for group in (train, dev)]
    if not folders[0]:
        raise UsageError("give --train.")
    # Those weights are no longer shipped. The run's own model has their vocabulary, and its checkpoint the rest.
    is_orphan = init_from == "captioner" and earlier_captioner.began_with_earlier_weights(path / "run.json")
    start = None if init_from is None else _starting_model(path / "model" if is_orphan else init_from, loaded)
    inputs = Inputs(loaded, folders[0], folders[1], start, paths.local(backbone_dir, "backbone_dir"))
    task_class = kinds.of(loaded).task_class
    task_class.check(inputs)
    _warn_of_shared_images(inputs.train, inputs.dev)
    data = {
        "--train": [records.manifest["fingerprint"] for records in inputs.train],
        "--dev": [records.manifest["fingerprint"] for records in inputs.dev],
        "--init_from": earlier_captioner.SHIPPED_WEIGHTS if is_orphan else start and start.fingerprint(),
    }
    if kept := paths.local(cache, "cache"):
        with storage.writing(kept):
            kept.mkdir(parents=True, exist_ok=True)
    with _claimed(path, loaded, data) as claimed, replicas.started(loaded, data) as devices:
        keras.utils.set_random_seed(loaded.seed)
        with devices.strategy.scope():
            task = task_class(inputs)
        task.fill_cache(kept or claimed.cache)
        progress = Loop(task, loaded, claimed, devices).run()
        shutil.rmtree(claimed.cache, ignore_errors=True)
    if progress.step and not progress.best_step and cluster.is_chief():
        _log.warning("Training did not improve the dev score, so the starting model is kept.")
    return Trained(**vars(progress), model=path / "model")


def _config(
    source: configuration.ConfigLike,
    overrides: Mapping[str, Any] | None,
    workdir: Path,
    init_from: PathLike | None,
    train: Sequence[PathLike],
) -> Config:
    """Returns the config that `source` meant when the run that is resumed, or the starting model, was made."""
    backbone = _stored_backbone(workdir, init_from, train)
    loaded, resumed = configuration.load(source, overrides, backbone), earlier_counter.config_of_run(workdir)
    is_earlier = earlier_counter.is_its_config(resumed) if resumed else init_from is not None and _is_earlier(init_from)
    if is_earlier and isinstance(loaded, CounterConfig) and loaded.looks_closer:
        earlier_counter.announce(str(workdir if resumed else init_from))
        with earlier_counter.standing_in():
            return configuration.load(source, overrides, backbone)
    return loaded


def _is_earlier(model: PathLike) -> bool:
    return earlier_counter.is_its_config(ModelFolder.open(model, Config).config)


def _stored_backbone(workdir: Path, init_from: PathLike | None, train: Sequence[PathLike]) -> str | None:
    """Returns the backbone of the run that is resumed, or else of the starting model, or else of the records."""
    if backbone := earlier_captioner.backbone_in(workdir / "run.json", "config"):
        return backbone
    if init_from is not None:
        start = ModelFolder.open(init_from, Config).config
        return start.backbone if start.task == CAPTIONING else None
    return earlier_captioner.backbone_in(paths.parse(train[0]) / "manifest.json", "features") if train else None


@contextlib.contextmanager
def _claimed(path: Path, config: Config, data: dict[str, Any]) -> Iterator[Workdir]:
    """Only the chief touches the workdir. The other workers keep their caches in a temporary one."""
    with contextlib.ExitStack() as stack:
        workdir = Workdir(path if cluster.is_chief() else Path(stack.enter_context(tempfile.TemporaryDirectory())))
        stack.enter_context(workdir.claimed(config, data))
        yield workdir


def _warn_of_shared_images(train: Sequence[RecordFolder], dev: Sequence[RecordFolder]) -> None:
    in_train, in_dev = ({image for records in folders for image in records.images()} for folders in (train, dev))
    if shared := in_train & in_dev:
        _log.warning(
            "--train names %d of the %s in --dev too, such as %s. If they are the same, dev scores will be too high.",
            *(len(shared), quantity(len(in_dev), "image"), min(shared)),
        )


def _starting_model(name: PathLike, config: Config) -> ModelFolder[Config]:
    start = ModelFolder.open(name, config.starts_from())
    if not isinstance(config, type(start.config)):
        own = kinds.of(start.config).base_configs[-1]
        raise TfcountError(f"--init_from={name}: this config would lose a part of that model. Use --config={own}.")
    for key, value in start.config.inherited().items():
        if value != config[key]:
            raise TfcountError(f"--init_from={name}: that model has {key}={value!r}, so the config must too.")
    return start
