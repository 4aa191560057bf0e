"""The model folder: a config, a vocabulary, and every weight that training changed. See docs/reference/formats.md."""

import dataclasses
import hashlib
import pkgutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Generic, NotRequired, TypedDict, TypeVar, cast

import msgspec

from tfcount import startup
from tfcount.configuration import kinds, loading
from tfcount.configuration.schema import Config
from tfcount.errors import TfcountError
from tfcount.io import json_files, paths, storage, weights
from tfcount.saving import migrations
from tfcount.types import PathLike
from tfcount.wording import suggestion

if TYPE_CHECKING:
    from tfcount.saving.stored_model import StoredModel

FORMAT_VERSION = 8
DESCRIPTION = "model.json"
WEIGHTS = "weights.safetensors"
VOCABULARY = "vocabulary.json"
SUBJECTS = "subjects.json"
LEARNED = "learned.json"
_FILES = (DESCRIPTION, WEIGHTS, VOCABULARY, SUBJECTS, LEARNED)

SHIPPED = {name: Path(__file__).with_name("shipped") / name for name in kinds.DEFAULT_NAMES.values()}

_Config = TypeVar("_Config", bound=Config, covariant=True)
_Wanted = TypeVar("_Wanted", bound=Config)
_Model = TypeVar("_Model", bound="StoredModel[Any]")


class _Description(TypedDict):
    format_version: int
    task: str
    config: dict[str, Any]
    tuned_weights: NotRequired[list[str]]


@dataclasses.dataclass(frozen=True)
class ModelFolder(Generic[_Config]):
    """A model folder whose description has been read. Nothing is built or fetched until `load`.

    `tuned_weights` names the weights of a counter's backbone that the folder holds.
    """

    path: Path
    config: _Config
    arguments: Mapping[str, Any]
    tuned_weights: Sequence[str] = ()

    @staticmethod
    def open(model: PathLike, wanted: type[_Wanted]) -> "ModelFolder[_Wanted]":
        """Opens a shipped model, a model folder or a workdir, whose config must be of the `wanted` class."""
        file = _file(path := _locate(model), DESCRIPTION)
        stored = storage.read_description(file, "model folder", FORMAT_VERSION, _Description)
        is_old = stored["format_version"] < FORMAT_VERSION and _file(path, LEARNED).exists()
        reports = storage.read_json(_file(path, LEARNED), list[dict[str, Any]]) if is_old else []
        try:
            given = migrations.model(stored, reports)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise TfcountError(f"{file}: damaged (its lessons cannot be read).") from error
        config = loading.from_stored(given["config"], file)
        if wanted.task not in ("", config.task):
            raise TfcountError(f"{model}: this model is for {config.task}, and one for {wanted.task} is needed.")
        if not isinstance(config, wanted):
            raise TfcountError(f"{model}: that is another kind of model than the config's.")
        model_class = class_of(config)
        if config.has_vocabulary:
            words = Annotated[list[str], msgspec.Meta(min_length=3)]  # Two markers, and a word
            given["vocabulary"] = storage.read_json(_file(path, VOCABULARY), words)
        arguments = json_files.convert(given, model_class.Arguments, file)
        model_class.check_stored(config, arguments, file)
        return ModelFolder(path, config, arguments, stored.get("tuned_weights", ()))

    @property
    def features(self) -> dict[str, Any]:
        """What the training records said of their regions, for a model that depends on that."""
        return self.arguments.get("features", {})

    def load(self, base: type[_Model], backbone_dir: Path | None = None, **options: Any) -> _Model:
        """Builds the model, which is a `base`. `options` go to its constructor."""
        model = class_of(self.config)(self.config, **self.arguments, backbone_dir=backbone_dir, **options)
        self.restore(model)
        return cast(_Model, model)

    def restore(self, model: "StoredModel[Any]", may_grow: Any = ()) -> None:
        """Gives `model` the stored weights. The variables in `may_grow` keep their further rows."""
        variables = model.stored_weights() | model.backbone_weights(self.tuned_weights)
        weights.restore(_file(self.path, WEIGHTS), variables, may_grow)

    def subjects(self) -> dict[str, int] | None:
        """Returns how many training questions asked about each noun, if the folder says."""
        file = _file(self.path, SUBJECTS)
        return storage.read_json(file, dict[str, int]) if file.exists() else None

    def fingerprint(self) -> str:
        """Tells these weights from others, wherever the folder is."""
        return hashlib.sha256(_file(self.path, WEIGHTS).read_bytes()).hexdigest()[:32]

    def copy_to(self, path: Path) -> None:
        with storage.atomic_folder(path, last=DESCRIPTION) as folder:
            for name in _FILES:
                if (file := _file(self.path, name)).exists():
                    (folder / name).write_bytes(file.read_bytes())


def preload_backbone(model: PathLike, backbone_dir: Path | None) -> None:
    """Begins to read a shipped model's image tower. Call it before TensorFlow is imported."""
    from tfcount.backbones import preload

    if model in SHIPPED and "tensorflow" not in sys.modules:
        config = storage.read_json(SHIPPED[str(model)] / DESCRIPTION)["config"]
        preload.begin(config["backbone"], config["backbone_revision"], backbone_dir, "vision_model.")


def class_of(config: Config) -> type["StoredModel[Any]"]:
    startup.import_tensorflow()
    return pkgutil.resolve_name(config.model_path)


def save(model: "StoredModel[Any]", path: Path, subjects: Mapping[str, int] | None = None, learned: Any = None) -> None:
    tuned = model.backbone_weights()
    description = model.describe_itself() | ({"tuned_weights": list(tuned)} if tuned else {})
    optional = {VOCABULARY: description.pop("vocabulary", None), SUBJECTS: subjects, LEARNED: learned}
    with storage.atomic_folder(path, last=DESCRIPTION) as folder:
        weights.write(folder / WEIGHTS, model.stored_weights() | tuned)
        for name, content in optional.items():
            if content is not None:
                storage.write_json(folder / name, content)
        storage.write_json(folder / DESCRIPTION, description)


def check_replaceable(path: Path) -> None:
    """Saving replaces a whole folder, so it must hold nothing of the user's."""
    if path.is_file() or {file.name for file in path.glob("*")} - set(_FILES):
        raise TfcountError(f"{path}: holds something else. Name a new or empty folder, or an earlier model folder.")


def exists(model: PathLike) -> bool:
    return model in SHIPPED or storage.whole_folder(paths.parse(model)).exists()


def _locate(model: PathLike) -> Path:
    if isinstance(model, str) and model in SHIPPED:  # The folder "counter" is "./counter".
        return SHIPPED[model]
    path = paths.parse(model)
    if found := [own for own in (path, path / "model") if _file(own, DESCRIPTION).exists()]:
        return found[0]
    if not exists(model):
        hint = suggestion(str(model), SHIPPED)
        raise TfcountError(f"{model}: no such model folder, and not a shipped model ({', '.join(SHIPPED)}).{hint}")
    if path.suffix == ".keras":
        raise TfcountError(
            f"{model}: a model folder is needed. Make one with tfcount.load(FILE).model.save_folder(DIR)."
        )
    return path


def _file(folder: Path, name: str) -> Path:
    """Looks the folder up at each read, since training may be replacing it."""
    return storage.whole_folder(folder) / name
