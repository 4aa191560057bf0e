"""The model folder: a config, and every weight that is not the backbone's. See docs/formats.md."""

import dataclasses
import hashlib
import os
from pathlib import Path

from ml_collections import ConfigDict

from tfcount import configuration, storage
from tfcount._types import PathLike
from tfcount.configuration import Config
from tfcount.errors import TfcountError
from tfcount.models import weights
from tfcount.models.counter import MODEL_KEYS, Counter

FORMAT_VERSION = 1
DESCRIPTION = "model.json"
WEIGHTS = "weights.safetensors"

_SHIPPED = Path(__file__).with_name("shipped")


@dataclasses.dataclass(frozen=True)
class ModelFolder:
    """A model folder whose description has been read. Nothing is built or fetched until `load`."""

    path: Path
    config: Config

    @classmethod
    def open(cls, model: PathLike) -> "ModelFolder":
        """`model` is a shipped model's name, a model folder, or a workdir. The folder "counter" is "./counter"."""
        shipped = [path.name for path in _SHIPPED.glob("*")]
        path = _SHIPPED / model if isinstance(model, str) and model in shipped else Path(os.path.expanduser(model))
        if not path.exists():
            hint = configuration.suggestion(str(model), shipped)
            raise TfcountError(f"{model}: no such model folder, and not a shipped model ({', '.join(shipped)}).{hint}")
        if not (path / DESCRIPTION).exists() and (path / "model" / DESCRIPTION).exists():
            path = path / "model"
        description = storage.read_description(path / DESCRIPTION, "model folder", FORMAT_VERSION, ("config",))
        config = description["config"] if isinstance(description["config"], dict) else {}
        if missing := [key for key in MODEL_KEYS if key not in config]:
            raise TfcountError(f"{path / DESCRIPTION}: damaged (its config has no {', '.join(missing)}).")
        tuples = {key: tuple(value) if isinstance(value, list) else value for key, value in config.items()}
        return cls(path, ConfigDict(tuples).lock())

    def load(self, backbone_dir: Path | None = None) -> Counter:
        model = Counter(self.config, backbone_dir)
        self.restore(model)
        return model

    def fingerprint(self) -> str:
        """Tells these weights from others, wherever the folder is."""
        return hashlib.sha256((self.path / WEIGHTS).read_bytes()).hexdigest()[:32]

    def restore(self, model: Counter) -> None:
        weights.restore(self.path / WEIGHTS, model.stored_weights())


def save(model: Counter, path: Path) -> None:
    with storage.atomic_folder(path) as folder:
        weights.write(folder / WEIGHTS, model.stored_weights())
        description = {"format_version": FORMAT_VERSION, "task": "counting", "config": model.config.to_dict()}
        storage.write_json(folder / DESCRIPTION, description)
