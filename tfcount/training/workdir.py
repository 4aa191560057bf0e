"""A run's folder: what the run is, its checkpoints, and its best model. See docs/reference/formats.md."""

import contextlib
import dataclasses
import json
import logging
import shutil
import tempfile
import weakref
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, TypedDict

import keras

from tfcount.configuration.schema import Config, Role
from tfcount.errors import TfcountError
from tfcount.io import paths, storage, weights

FORMAT_VERSION = 1
_RUN = "run.json"
_CHECKPOINTS_KEPT = 2

_log = logging.getLogger(__name__)


class _Run(TypedDict):
    config: dict[str, Any]
    data: dict[str, Any]


@dataclasses.dataclass
class Progress:
    """How far a run has come. `best` holds the dev figures at `best_step`, and `first` those before any step."""

    step: int = 0
    best_step: int = 0
    best: dict[str, float] = dataclasses.field(default_factory=dict)
    evaluations_since_best: int = 0
    first: dict[str, float] = dataclasses.field(default_factory=dict)


class Workdir:
    """`path` may be a URL. `cache` is always local, since it is read at random on every step."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.model, self.tensorboard = path / "model", path / "tensorboard"
        self.cache, self._checkpoints = path / "cache", path / "checkpoints"
        if paths.is_url(path):
            self.cache = Path(tempfile.mkdtemp(prefix="tfcount-"), "cache")
            weakref.finalize(self, shutil.rmtree, self.cache.parent, ignore_errors=True)

    @contextlib.contextmanager
    def claimed(self, config: Config, data: Mapping[str, Any]) -> Iterator[None]:
        """Takes the folder for the run with this config and data, unless it holds anything else."""
        is_known = (self.path / _RUN).exists()
        if not is_known and (self.path.is_file() or any(self.path.glob("[!.]*"))):
            raise TfcountError(f"{self.path}: holds something else. Name a new or empty folder.")
        with storage.writing(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
        with storage.exclusive(self.path / ".lock", self.path):
            run = json.loads(json.dumps({"format_version": FORMAT_VERSION, "config": dict(config), "data": data}))
            if (self.path / _RUN).exists():  # Asked again, since another run may have come and gone.
                storage.recover_folder(self.model)
                self._check_same(run, may_change=config.with_role(Role.RUN))
                for key in self.later_keys(config):
                    del run["config"][key]
            storage.write_json(self.path / _RUN, run)
            yield

    def later_keys(self, config: Config) -> dict[str, Any]:
        """Returns the keys that were added since this run began, with the values that leave it as it was."""
        if not (self.path / _RUN).exists() or not self._has_started():
            return {}
        stored = storage.read_description(self.path / _RUN, "workdir", FORMAT_VERSION, _Run)["config"]
        fields = (field for field in dataclasses.fields(config) if field.default is not dataclasses.MISSING)
        return {field.name: field.default for field in fields if field.name not in stored}

    def _has_started(self) -> bool:
        return bool(self._checkpoint_files()) or self.model.exists()

    def _check_same(self, run: _Run, may_change: Collection[str]) -> None:
        stored = storage.read_description(self.path / _RUN, "workdir", FORMAT_VERSION, _Run)
        if not self._has_started():
            return  # A run that never started holds nothing to lose.
        for key, value in stored["config"].items():
            if key not in may_change and run["config"].get(key) != value:
                raise TfcountError(
                    f"{self.path}: holds a run with {key}={value!r}, not {run['config'].get(key)!r}. "
                    "Name another workdir."
                )
        for flag, fingerprints in stored["data"].items():
            if run["data"].get(flag) != fingerprints:
                raise TfcountError(f"{self.path}: holds a run with another {flag}. Name another workdir.")

    def save_checkpoint(self, variables: Mapping[str, keras.Variable], progress: Progress) -> None:
        with storage.writing(self._checkpoints):
            self._checkpoints.mkdir(exist_ok=True)
        path = self._checkpoints / f"step-{progress.step:09d}.safetensors"
        weights.write(path, variables, dataclasses.asdict(progress))
        for old in [file for file in self._checkpoint_files() if file <= path][:-_CHECKPOINTS_KEPT]:
            old.unlink()
        for half_written in self._checkpoints.glob(".step-*.partial"):
            half_written.unlink()

    def restore_checkpoint(self, variables: Mapping[str, keras.Variable]) -> Progress | None:
        """Restores the newest whole checkpoint. Returns None for a run that has not started."""
        files = self._checkpoint_files()
        for path in reversed(files):
            try:
                return Progress(**weights.restore(path, variables))
            except paths.FileSystemError:
                raise
            except TfcountError as error:
                if path == files[0]:
                    raise TfcountError(f"{error} No whole checkpoint is left, so name another workdir.") from error
                _log.warning("%s Going back to the checkpoint before it.", error)
        return None

    def _checkpoint_files(self) -> list[Path]:
        return sorted(self._checkpoints.glob("step-*.safetensors"))
