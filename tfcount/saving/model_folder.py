"""The model folder: a config, a vocabulary, and every weight that training changed. See docs/formats.md."""

import dataclasses
import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from ml_collections import ConfigDict

from tfcount import configuration
from tfcount.captioning import model as captioner
from tfcount.captioning.model import Captioner
from tfcount.configuration import CAPTIONING, COUNTING, Config
from tfcount.counting.by_question import count_layers
from tfcount.counting.by_question import model as proposal_counter
from tfcount.counting.by_question.model import ProposalCounter
from tfcount.counting.by_subject import model as counter
from tfcount.counting.by_subject.model import Counter
from tfcount.errors import TfcountError
from tfcount.io import paths, storage, weights
from tfcount.text.vocabulary import Vocabulary
from tfcount.types import PathLike

FORMAT_VERSION = 2  # Only a `ProposalCounter` needs it. The others are written as 1, which every release reads.
DESCRIPTION = "model.json"
WEIGHTS = "weights.safetensors"
VOCABULARY = "vocabulary.json"
SUBJECTS = "subjects.json"
MODEL_KEYS = {COUNTING: counter.MODEL_KEYS, CAPTIONING: captioner.MODEL_KEYS}

Model: TypeAlias = Counter | ProposalCounter | Captioner

_SHIPPED = Path(__file__).with_name("shipped")


@dataclasses.dataclass(frozen=True)
class ModelFolder:
    """A model folder whose description has been read. Nothing is built or fetched until `load`.

    `features` is what a `ProposalCounter`'s training records said of their regions.
    """

    path: Path
    config: Config
    has_tuned_backbone: bool = False
    features: dict[str, Any] = dataclasses.field(default_factory=dict)

    @classmethod
    def open(cls, model: PathLike, task: str | None = None) -> "ModelFolder":
        """`model` is a shipped model's name, a model folder, or a workdir. The folder "counter" is "./counter"."""
        path = _locate(model)
        description = storage.read_description(
            _file(path, DESCRIPTION), "model folder", FORMAT_VERSION, ("config", "task")
        )
        if (stored_task := str(description["task"])) not in MODEL_KEYS:
            raise TfcountError(f"{path}: this tfcount does not know the task {stored_task!r}. Upgrade tfcount.")
        if task not in (None, stored_task):
            raise TfcountError(f"{model}: this model is for {stored_task}, and one for {task} is needed.")
        config = description["config"] if isinstance(description["config"], dict) else {}
        features, has_proposals = description.get("features", {}), configuration.counts_proposals(config)
        keys = proposal_counter.MODEL_KEYS if has_proposals else MODEL_KEYS[stored_task]
        if missing := [key for key in keys if key not in config]:
            raise TfcountError(f"{path / DESCRIPTION}: damaged (its config has no {', '.join(missing)}).")
        if has_proposals:
            if not isinstance(features, dict) or not {"regions", "width"} <= set(features):
                raise TfcountError(f"{path / DESCRIPTION}: damaged (it does not describe its features).")
            count_layers.check_known(config["head"])
        tuples = {key: tuple(value) if isinstance(value, list) else value for key, value in config.items()}
        locked = ConfigDict({**tuples, "task": stored_task}).lock()
        return cls(path, locked, bool(description.get("tuned_backbone")), features)

    def load(self, backbone_dir: Path | None = None, for_records: bool = False) -> Any:
        """The model. `for_records` leaves out a backbone that records do not need."""
        model: Model
        if configuration.counts_proposals(self.config):
            model = ProposalCounter(self.config, self.vocabulary(), self.features, backbone_dir, not for_records)
        elif self.config.task == COUNTING:
            model = Counter(self.config, backbone_dir)
        else:
            model = Captioner(self.config, self.vocabulary(), self.has_tuned_backbone, backbone_dir)
        self.restore(model)
        return model

    def vocabulary(self) -> Vocabulary:
        words = storage.read_json(_file(self.path, VOCABULARY))
        if not isinstance(words, list) or not all(isinstance(word, str) for word in words) or len(words) < 3:
            raise TfcountError(f"{self.path / VOCABULARY}: damaged (not a list of words).")
        return Vocabulary(words)

    def subjects(self) -> dict[str, int] | None:
        """How many training questions asked about each noun, if the folder says."""
        if not _file(self.path, SUBJECTS).exists():
            return None
        counts = storage.read_json(_file(self.path, SUBJECTS))
        if not isinstance(counts, dict) or not all(isinstance(count, int) for count in counts.values()):
            raise TfcountError(f"{self.path / SUBJECTS}: damaged (not a number for each word).")
        return counts

    def fingerprint(self) -> str:
        """Tells these weights from others, wherever the folder is."""
        return hashlib.sha256(_file(self.path, WEIGHTS).read_bytes()).hexdigest()[:32]

    def restore(self, model: Model) -> None:
        weights.restore(_file(self.path, WEIGHTS), model.stored_weights())


def _locate(model: PathLike) -> Path:
    shipped = sorted(path.name for path in _SHIPPED.glob("*"))
    if model in configuration.DEFAULTS.values():
        return _SHIPPED / model
    # Any other shipped name may already be that of a user's own model, which then keeps it.
    path = paths.parse(model)
    if found := [folder for folder in (path, path / "model") if _file(folder, DESCRIPTION).exists()]:
        return found[0]
    if model in shipped:
        return _SHIPPED / model
    if not storage.whole_folder(path).exists():
        hint = configuration.suggestion(str(model), shipped)
        raise TfcountError(f"{model}: no such model folder, and not a shipped model ({', '.join(shipped)}).{hint}")
    return path


def _file(folder: Path, name: str) -> Path:
    """Looked up at each read, since training may be replacing the folder."""
    return storage.whole_folder(folder) / name


def open_ensemble(models: Sequence[PathLike]) -> list[ModelFolder]:
    """Captioners whose word probabilities can be averaged."""
    folders = [ModelFolder.open(model, CAPTIONING) for model in models]
    for model, folder in zip(models[1:], folders[1:], strict=True):
        if folder.vocabulary().words != folders[0].vocabulary().words:
            raise TfcountError(
                f"{model}: its vocabulary is not that of {models[0]}. Train an ensemble's models on the same captions."
            )
    return folders


def save(model: Model, path: Path, subjects: Mapping[str, int] | None = None) -> None:
    description = {"format_version": 1, "task": model.config.task, "config": model.config.to_dict()}
    with storage.atomic_folder(path, last=DESCRIPTION) as folder:
        weights.write(folder / WEIGHTS, model.stored_weights())
        if isinstance(model, Captioner):
            description["tuned_backbone"] = model.has_tuned_backbone
        if isinstance(model, ProposalCounter):
            description |= {"format_version": FORMAT_VERSION, "features": dict(model.features)}
        if not isinstance(model, Counter):
            storage.write_json(folder / VOCABULARY, list(model.vocabulary.words))
        if subjects is not None:
            storage.write_json(folder / SUBJECTS, dict(subjects))
        storage.write_json(folder / DESCRIPTION, description)
