"""A run's folder: what the run is, its checkpoints, and its best model. See docs/reference/formats.md."""

import contextlib
import dataclasses
import logging
import shutil
import tempfile
import weakref
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict

from tfcount.configuration import loading
from tfcount.configuration.schema import Role
from tfcount.errors import TfcountError
from tfcount.io import json_files, paths, storage, weights
from tfcount.saving import migrations
from tfcount.saving.model_folder import ModelFolder

if TYPE_CHECKING:
    import keras

FORMAT_VERSION = 3
_RUN = "run.json"
_CHECKPOINTS_KEPT = 2

_log = logging.getLogger(__name__)


class _Stored(TypedDict):
    config: dict[str, Any]
    data: dict[str, Any]


@dataclasses.dataclass
class Run:
    """What `run.json` holds, so that the run can go on whatever a later release packages.

    Attributes:
        data: The fingerprints of its inputs, by their flags.
        packaged: The values of the packaged configs that `config` was made from.
        later_keys: Keys that were added after it began, with the values that leave it as it was.
        shipped_start: The shipped model that it began with, or "".
    """

    config: dict[str, Any] = dataclasses.field(default_factory=dict)
    data: dict[str, Any] = dataclasses.field(default_factory=dict)
    packaged: dict[str, dict[str, Any]] = dataclasses.field(default_factory=dict)
    later_keys: dict[str, Any] = dataclasses.field(default_factory=dict)
    shipped_start: str = ""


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
        self.model, self.start, self.tensorboard = path / "model", path / "start", path / "tensorboard"
        self.cache, self._checkpoints = path / "cache", path / "checkpoints"
        if paths.is_url(path):
            self.cache = Path(tempfile.mkdtemp(prefix="tfcount-"), "cache")
            weakref.finalize(self, shutil.rmtree, self.cache.parent, ignore_errors=True)

    def run(self) -> Run:
        """Returns the run that is here. It is empty if none has started, since there is then nothing to lose."""
        if not (file := self.path / _RUN).exists():
            return Run()
        stored = storage.read_description(file, "workdir", FORMAT_VERSION, _Stored)
        has_started = self._checkpoint_files() or storage.whole_folder(self.model).exists()
        return json_files.convert(migrations.run(stored), Run, file) if has_started else Run()

    @contextlib.contextmanager
    def claimed(self, run: Run, start: ModelFolder[Any] | None = None) -> Iterator[None]:
        """Takes the folder for this run, unless it holds anything else, and keeps a copy of the starting model."""
        is_known = (self.path / _RUN).exists()
        if not is_known and (self.path.is_file() or any(self.path.glob("[!.]*"))):
            raise TfcountError(f"{self.path}: holds something else. Name a new or empty folder.")
        with storage.exclusive(self.path / ".lock", self.path):
            storage.recover_folder(self.model)
            if (stored := self.run()).config:  # Asked again, since another run may have come and gone.
                self._check_same(stored, run)
            storage.write_json(self.path / _RUN, {"format_version": FORMAT_VERSION, **vars(run)})
            if start and not (stored.config and self.start.exists()):
                start.copy_to(self.start)
            yield

    def _check_same(self, stored: Run, run: Run) -> None:
        old, new = (loading.from_stored(own.config, self.path / _RUN) for own in (stored, run))
        for key in ("kind", *old):
            if key not in old.with_role(Role.RUN) and new.get(key) != old[key]:
                raise TfcountError(
                    f"{self.path}: holds a run with {key}={old[key]!r}, not {new.get(key)!r}. "
                    "Name another workdir, or leave out --config to go on with that run."
                )
        for flag, fingerprints in stored.data.items():
            if run.data.get(flag) != fingerprints:
                raise TfcountError(f"{self.path}: holds a run with another {flag}. Name another workdir.")

    def save_checkpoint(self, variables: Mapping[str, "keras.Variable"], progress: Progress) -> None:
        path = self._checkpoints / f"step-{progress.step:09d}.safetensors"
        weights.write(path, variables, dataclasses.asdict(progress))
        for old in [file for file in self._checkpoint_files() if file <= path][:-_CHECKPOINTS_KEPT]:
            old.unlink()
        for half_written in self._checkpoints.glob(".step-*.partial"):
            half_written.unlink()

    def restore_checkpoint(self, variables: Mapping[str, "keras.Variable"]) -> Progress | None:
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
