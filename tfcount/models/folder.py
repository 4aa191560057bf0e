"""The model folder: a config, a captioner's vocabulary, and every weight that training changed. See docs/formats.md."""

import dataclasses
import hashlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from tfcount import configuration, storage
from tfcount._types import PathLike
from tfcount.configuration import CAPTIONING, COUNTING, Config
from tfcount.errors import TfcountError
from tfcount.models import captioner, counter, weights
from tfcount.models.captioner import Captioner
from tfcount.models.counter import Counter
from tfcount.text.vocabulary import Vocabulary

FORMAT_VERSION = 1
DESCRIPTION = "model.json"
WEIGHTS = "weights.safetensors"
VOCABULARY = "vocabulary.json"
MODEL_KEYS = {COUNTING: counter.MODEL_KEYS, CAPTIONING: captioner.MODEL_KEYS}

_SHIPPED = Path(__file__).with_name("shipped")


@dataclasses.dataclass(frozen=True)
class ModelFolder:
    """A model folder whose description has been read. Nothing is built or fetched until `load`."""

    path: Path
    config: Config
    has_tuned_backbone: bool = False

    @classmethod
    def open(cls, model: PathLike, task: str | None = None) -> "ModelFolder":
        """`model` is a shipped model's name, a model folder, or a workdir. The folder "counter" is "./counter"."""
        shipped = sorted(path.name for path in _SHIPPED.glob("*"))
        path = _SHIPPED / model if isinstance(model, str) and model in shipped else Path(os.path.expanduser(model))
        if not path.exists():
            hint = configuration.suggestion(str(model), shipped)
            raise TfcountError(f"{model}: no such model folder, and not a shipped model ({', '.join(shipped)}).{hint}")
        if not (path / DESCRIPTION).exists() and (path / "model" / DESCRIPTION).exists():
            path = path / "model"
        description = storage.read_description(path / DESCRIPTION, "model folder", FORMAT_VERSION, ("config", "task"))
        if (stored_task := str(description["task"])) not in MODEL_KEYS:
            raise TfcountError(f"{path}: this tfcount does not know the task {stored_task!r}. Upgrade tfcount.")
        if task not in (None, stored_task):
            raise TfcountError(f"{model}: this model is for {stored_task}, and one for {task} is needed.")
        config = description["config"] if isinstance(description["config"], dict) else {}
        if missing := [key for key in MODEL_KEYS[stored_task] if key not in config]:
            raise TfcountError(f"{path / DESCRIPTION}: damaged (its config has no {', '.join(missing)}).")
        tuples = {key: tuple(value) if isinstance(value, list) else value for key, value in config.items()}
        return cls(path, ConfigDict({**tuples, "task": stored_task}).lock(), bool(description.get("tuned_backbone")))

    def load(self, backbone_dir: Path | None = None) -> Any:
        """The `Counter` or the `Captioner`."""
        model: Counter | Captioner
        if self.config.task == COUNTING:
            model = Counter(self.config, backbone_dir)
        else:
            model = Captioner(self.config, self.vocabulary(), self.has_tuned_backbone, backbone_dir)
        self.restore(model)
        return model

    def vocabulary(self) -> Vocabulary:
        words = storage.read_json(self.path / VOCABULARY)
        if not isinstance(words, list) or not all(isinstance(word, str) for word in words) or len(words) < 3:
            raise TfcountError(f"{self.path / VOCABULARY}: damaged (not a list of words).")
        return Vocabulary(words)

    def fingerprint(self) -> str:
        """Tells these weights from others, wherever the folder is."""
        return hashlib.sha256((self.path / WEIGHTS).read_bytes()).hexdigest()[:32]

    def restore(self, model: Counter | Captioner) -> None:
        weights.restore(self.path / WEIGHTS, model.stored_weights())


def open_ensemble(models: Sequence[PathLike]) -> list[ModelFolder]:
    """Captioners whose word probabilities can be averaged."""
    folders = [ModelFolder.open(model, CAPTIONING) for model in models]
    for model, folder in zip(models[1:], folders[1:], strict=True):
        if folder.vocabulary().words != folders[0].vocabulary().words:
            raise TfcountError(
                f"{model}: its vocabulary is not that of {models[0]}. Train an ensemble's models on the same captions."
            )
    return folders


def save(model: Counter | Captioner, path: Path) -> None:
    description = {"format_version": FORMAT_VERSION, "task": model.config.task, "config": model.config.to_dict()}
    with storage.atomic_folder(path) as folder:
        weights.write(folder / WEIGHTS, model.stored_weights())
        if isinstance(model, Captioner):
            description["tuned_backbone"] = model.has_tuned_backbone
            storage.write_json(folder / VOCABULARY, list(model.vocabulary.words))
        storage.write_json(folder / DESCRIPTION, description)
