"""Sets up a training run: checks its inputs, builds the task, and starts the loop."""

import contextlib
import dataclasses
import logging
import pkgutil
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from tfcount import configuration, startup
from tfcount.configuration.schema import Config
from tfcount.errors import TfcountError, UsageError
from tfcount.io import paths, storage
from tfcount.saving import model_folder
from tfcount.saving.model_folder import ModelFolder
from tfcount.training import cluster
from tfcount.training.workdir import Progress, Run, Workdir
from tfcount.types import PathLike

_log = logging.getLogger(__name__)


@dataclasses.dataclass(kw_only=True)
class Trained(Progress):
    """A finished run. `model` is the folder of the model from `best_step`, whose dev figures are `best`."""

    model: Path


def train(
    config: configuration.ConfigLike | None = None,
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
        config: A config's name, its file, or a dict of keys, with packaged values for the rest. Defaults to the config
            of the run in `workdir`, or else to that of `init_from`.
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
    path = paths.parse(workdir)
    run = Workdir(path).run()
    if config is None and not (config := run.config or (init_from and ModelFolder.open(init_from, Config).config)):
        raise UsageError("give --config.")
    loaded = configuration.load(config, {**run.later_keys, **(overrides or {})}, run.packaged)
    startup.import_tensorflow()  # Only now, so that a bad config need not wait for it
    import keras

    from tfcount.records import overlap
    from tfcount.records.record_folder import RecordFolder
    from tfcount.training import replicas
    from tfcount.training.loop import Loop
    from tfcount.training.task import Inputs

    folders = [[RecordFolder.open(own, loaded.task) for own in paths.one_or_more(group)] for group in (train, dev)]
    if not folders[0]:
        raise UsageError("give --train.")
    for records in (*folders[0], *folders[1]):
        records.check_trainable()
    kept_start = _kept_start(Workdir(path), run, init_from)
    start = _starting_model(name, loaded) if (name := kept_start or init_from) else None
    is_own = kept_start == Workdir(path).model
    inputs = Inputs(loaded, folders[0], folders[1], start, paths.local(backbone_dir, "backbone_dir"), is_own)
    task_class = pkgutil.resolve_name(loaded.task_path)
    task_class.check(inputs)
    data = {
        "--train": [records.manifest["fingerprint"] for records in inputs.train],
        "--dev": [records.manifest["fingerprint"] for records in inputs.dev],
        "--init_from": run.data["--init_from"] if kept_start else start and start.fingerprint(),
    }
    inputs = dataclasses.replace(inputs, dev=overlap.unseen(inputs.dev, inputs.train))
    if not run.config:
        run.shipped_start = str(init_from) if init_from in model_folder.SHIPPED else ""
    run.config, run.data = loaded.to_dict(), data
    if kept := paths.local(cache, "cache"):
        with storage.writing(kept):
            kept.mkdir(parents=True, exist_ok=True)
    with _claimed(path, run, None if kept_start else start) as claimed, replicas.started(loaded, data) as devices:
        keras.utils.set_random_seed(loaded.seed)
        with devices.strategy.scope():
            task = task_class(inputs)
        task.fill_cache(kept or claimed.cache)
        progress = Loop(task, loaded, claimed, devices).run()
        shutil.rmtree(claimed.cache, ignore_errors=True)
    if progress.step and not progress.best_step and cluster.is_chief():
        _log.warning("Training did not improve the dev score, so the starting model is kept.")
    return Trained(**vars(progress), model=path / "model")


def _kept_start(workdir: Workdir, run: Run, init_from: PathLike | None) -> Path | None:
    """Returns what a resumed run takes as its starting model, if that has gone, or was shipped and has changed."""
    if not (fingerprint := run.data.get("--init_from")):
        return None
    has_changed = init_from == run.shipped_start and ModelFolder.open(init_from, Config).fingerprint() != fingerprint
    if init_from is not None and model_folder.exists(init_from) and not has_changed:
        return None
    # An earlier release kept no copy. The best model has the frozen weights, and a checkpoint the others.
    return workdir.start if workdir.start.exists() else workdir.model


@contextlib.contextmanager
def _claimed(path: Path, run: Run, start: ModelFolder[Config] | None) -> Iterator[Workdir]:
    """Only the chief touches the workdir. The other workers keep their caches in a temporary one."""
    with contextlib.ExitStack() as stack:
        workdir = Workdir(path if cluster.is_chief() else Path(stack.enter_context(tempfile.TemporaryDirectory())))
        stack.enter_context(workdir.claimed(run, start))
        yield workdir


def _starting_model(name: PathLike, config: Config) -> ModelFolder[Config]:
    start = ModelFolder.open(name, config.starts_from())
    for key, value in config.inherited(start.config).items():
        if value != config[key]:
            raise TfcountError(
                f"--init_from={name}: that model has {key}={value!r}, so the config must too. "
                "Leave out --config to take the model's own."
            )
    return start
