"""The model folder: a config, a vocabulary, and every weight that training changed. See docs/reference/formats.md."""

import dataclasses
import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Generic, TypedDict, TypeVar, cast

import msgspec

from tfcount.configuration import kinds, loading
from tfcount.configuration.schema import Config
from tfcount.errors import TfcountError
from tfcount.io import json_files, paths, storage, weights
from tfcount.types import PathLike
from tfcount.wording import suggestion

if TYPE_CHECKING:
    from tfcount.saving.stored_model import StoredModel

FORMAT_VERSION = 5
DESCRIPTION = "model.json"
WEIGHTS = "weights.safetensors"
VOCABULARY = "vocabulary.json"
SUBJECTS = "subjects.json"
LEARNED = "learned.json"

# Each shipped model's folder, and what it changes in that folder's config
SHIPPED: dict[str, tuple[str, dict[str, Any]]] = {
    "counter": ("counter", {}),
    "counter_fast": ("counter", {"int8": True}),
    "counter_v1": ("counter_v1", {}),
    "captioner": ("captioner", {}),
}

_Config = TypeVar("_Config", bound=Config, covariant=True)
_Wanted = TypeVar("_Wanted", bound=Config)
_Model = TypeVar("_Model", bound="StoredModel[Any]")


class _Description(TypedDict):
    task: str
    config: dict[str, Any]


@dataclasses.dataclass(frozen=True)
class ModelFolder(Generic[_Config]):
    """A model folder whose description has been read. Nothing is built or fetched until `load`."""

    path: Path
    config: _Config
    arguments: Mapping[str, Any]

    @staticmethod
    def open(model: PathLike, wanted: type[_Wanted]) -> "ModelFolder[_Wanted]":
        """Opens a shipped model, a model folder or a workdir, whose config must be of the `wanted` class."""
        path, changes = _locate(model)
        file = _file(path, DESCRIPTION)
        stored = storage.read_description(file, "model folder", FORMAT_VERSION, _Description)
        config = loading.from_stored(stored["task"], stored["config"] | changes, file)
        if wanted.task not in ("", config.task):
            raise TfcountError(f"{model}: this model is for {config.task}, and one for {wanted.task} is needed.")
        if not isinstance(config, wanted):
            raise TfcountError(f"{model}: that is another kind of model than the config's.")
        model_class, given = kinds.of(config).model_class, dict[str, Any](stored)
        if "vocabulary" in model_class.Arguments.__annotations__:
            words = Annotated[list[str], msgspec.Meta(min_length=3)]  # Two markers, and a word
            given["vocabulary"] = storage.read_json(_file(path, VOCABULARY), words)
        arguments = json_files.convert(given, model_class.Arguments, file)
        model_class.check_stored(config, arguments, file)
        return ModelFolder(path, config, arguments)

    @property
    def features(self) -> dict[str, Any]:
        """What the training records said of their regions, for a model that depends on that."""
        return self.arguments.get("features", {})

    def load(self, base: type[_Model], backbone_dir: Path | None = None, **options: Any) -> _Model:
        """Builds the model, which is a `base`. `options` go to its constructor."""
        model = kinds.of(self.config).model_class(self.config, **self.arguments, backbone_dir=backbone_dir, **options)
        self.restore(model)
        return cast(_Model, model)

    def restore(self, model: "StoredModel[Any]", may_grow: Any = ()) -> None:
        """Gives `model` the stored weights. The variables in `may_grow` keep their further rows."""
        weights.restore(_file(self.path, WEIGHTS), model.stored_weights(), may_grow)

    def subjects(self) -> dict[str, int] | None:
        """Returns how many training questions asked about each noun, if the folder says."""
        file = _file(self.path, SUBJECTS)
        return storage.read_json(file, dict[str, int]) if file.exists() else None

    def fingerprint(self) -> str:
        """Tells these weights from others, wherever the folder is."""
        return hashlib.sha256(_file(self.path, WEIGHTS).read_bytes()).hexdigest()[:32]


def save(model: "StoredModel[Any]", path: Path, subjects: Mapping[str, int] | None = None, learned: Any = None) -> None:
    description = model.describe_itself()
    optional = {VOCABULARY: description.pop("vocabulary", None), SUBJECTS: subjects, LEARNED: learned}
    with storage.atomic_folder(path, last=DESCRIPTION) as folder:
        weights.write(folder / WEIGHTS, model.stored_weights())
        for name, content in optional.items():
            if content is not None:
                storage.write_json(folder / name, content)
        storage.write_json(folder / DESCRIPTION, description)


def check_replaceable(path: Path) -> None:
    """Saving replaces a whole folder, so it must hold nothing of the user's."""
    if path.is_file() or {file.name for file in path.glob("*")} - {DESCRIPTION, WEIGHTS, VOCABULARY, SUBJECTS, LEARNED}:
        raise TfcountError(f"{path}: holds something else. Name a new or empty folder, or an earlier model folder.")


def _locate(model: PathLike) -> tuple[Path, dict[str, Any]]:
    # The folder "counter" is "./counter". A later shipped name may be that of a user's own model, which keeps it.
    path, is_default = paths.parse(model), model in kinds.DEFAULT_NAMES.values()
    if not is_default and (found := [own for own in (path, path / "model") if _file(own, DESCRIPTION).exists()]):
        return found[0], {}
    if isinstance(model, str) and model in SHIPPED:
        return Path(__file__).with_name("shipped") / SHIPPED[model][0], SHIPPED[model][1]
    if not storage.whole_folder(path).exists():
        hint = suggestion(str(model), SHIPPED)
        raise TfcountError(f"{model}: no such model folder, and not a shipped model ({', '.join(SHIPPED)}).{hint}")
    if path.suffix == ".keras":
        raise TfcountError(
            f"{model}: a model folder is needed. Make one with tfcount.load(FILE).model.save_folder(DIR)."
        )
    return path, {}


def _file(folder: Path, name: str) -> Path:
    """Looks the folder up at each read, since training may be replacing it."""
    return storage.whole_folder(folder) / name
