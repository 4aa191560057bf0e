"""Sets up a training run: checks its inputs, builds the task, and starts the loop."""

import contextlib
import logging
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import keras

from tfcount.captioning import task as captioning
from tfcount.configuration import COUNTING, Config, counts_proposals
from tfcount.counting.by_question import task as proposal_counting
from tfcount.counting.by_subject import task as counting
from tfcount.errors import TfcountError
from tfcount.records.record_folder import RecordFolder
from tfcount.saving.model_folder import ModelFolder
from tfcount.training import cluster, replicas
from tfcount.training.loop import Loop
from tfcount.training.task import Task
from tfcount.training.workdir import Progress, Workdir
from tfcount.wording import quantity

_log = logging.getLogger(__name__)


def train(
    config: Config,
    train_paths: Sequence[Path],
    dev_paths: Sequence[Path],
    workdir_path: Path,
    init_from: str | None = None,
    backbone_dir: Path | None = None,
) -> Progress:
    """Trains a model, or goes on training it. Without `dev_paths`, `config.dev_share` of the images are dev."""
    train_folders, dev_folders = (
        [RecordFolder.open(path, config.task) for path in paths] for paths in (train_paths, dev_paths)
    )
    kind: Any = captioning if config.task != COUNTING else proposal_counting if counts_proposals(config) else counting
    start = None if init_from is None else _starting_model(init_from, config, kind.INHERITED)
    kind.check(config, [*train_folders, *dev_folders], start)
    _warn_of_shared_images(train_folders, dev_folders)
    data = {
        "--train": [records.manifest["fingerprint"] for records in train_folders],
        "--dev": [records.manifest["fingerprint"] for records in dev_folders],
        "--init_from": start and start.fingerprint(),
    }
    with _claimed(workdir_path, config, data) as workdir, replicas.started(config, data) as devices:
        keras.utils.set_random_seed(config.seed)
        task: Task
        with devices.strategy.scope():
            if kind is counting:
                model = counting.starting_model(config, start, backbone_dir)
            elif kind is proposal_counting:
                task = proposal_counting.ProposalCountingTask(config, train_folders, dev_folders, start)
            else:
                task = captioning.CaptioningTask(config, train_folders, dev_folders, start, backbone_dir)
        if kind is counting:  # Outside the scope, since a worker that has its cache skips work that the others do
            task = counting.set_up(model, train_folders, dev_folders, workdir.cache)
        progress = Loop(task, config, workdir, devices).run()
        shutil.rmtree(workdir.cache, ignore_errors=True)
    return progress


@contextlib.contextmanager
def _claimed(path: Path, config: Config, data: dict[str, Any]) -> Iterator[Workdir]:
    """Only the chief touches the workdir. The other workers keep their caches in a temporary one."""
    with contextlib.ExitStack() as stack:
        workdir = Workdir(path if cluster.is_chief() else Path(stack.enter_context(tempfile.TemporaryDirectory())))
        stack.enter_context(workdir.claimed(config.to_dict(), data))
        yield workdir


def _warn_of_shared_images(train: Sequence[RecordFolder], dev: Sequence[RecordFolder]) -> None:
    in_train, in_dev = ({image for records in folders for image in records.images()} for folders in (train, dev))
    if shared := in_train & in_dev:
        _log.warning(
            "--train names %d of the %s in --dev too, such as %s. If they are the same, dev scores will be too high.",
            *(len(shared), quantity(len(in_dev), "image"), min(shared)),
        )


def _starting_model(name: str, config: Config, inherited: Sequence[str]) -> ModelFolder:
    start = ModelFolder.open(name, config.task)
    if counts_proposals(start.config) != counts_proposals(config):
        raise TfcountError(f"--init_from={name}: that is another kind of counter than the config's.")
    for key in inherited:
        if start.config[key] != config[key]:
            raise TfcountError(
                f"--init_from={name}: that model has {key}={start.config[key]!r}, so the config must too."
            )
    return start
