"""The base class of every whole model, which can be stored as a model folder or as a `.keras` file."""

import contextvars
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, Generic, Self, TypedDict, TypeVar

import keras

from tfcount.configuration import loading
from tfcount.configuration.schema import Config
from tfcount.errors import TfcountError, first_line
from tfcount.io import paths, storage
from tfcount.saving import migrations, model_folder, unoptimized
from tfcount.types import PathLike

_Config = TypeVar("_Config", bound=Config)
# Keras passes nothing of the caller's on to `from_config`.
_backbone_dir = contextvars.ContextVar[Path | None]("backbone_dir", default=None)


class StoredModel(keras.Model, Generic[_Config]):
    """A model that is built from its config and its `Arguments`, and names its backbone instead of storing it."""

    class Arguments(TypedDict):
        """What the constructor takes besides the config. They are stored as JSON."""

    def __init__(self, config: _Config, **kwargs: Any) -> None:
        super().__init__(autocast=False, **kwargs)
        self.config, self._stored_version = config, model_folder.FORMAT_VERSION
        self.jit_compile = self.supports_jit = False  # XLA has no string ops.

    @classmethod
    def check_stored(cls, config: _Config, arguments: Mapping[str, Any], where: object) -> None:
        """Refuses, before the backbone is fetched, a stored model that could not be built."""

    def arguments(self) -> Mapping[str, Any]:
        """Returns this model's `Arguments`."""
        return {}

    def stored_weights(self) -> dict[str, keras.Variable]:
        """Returns every weight that does not come from the backbone's files, by its name in a model folder."""
        raise NotImplementedError

    def backbone_weights(self, names: Collection[str] | None = None) -> dict[str, keras.Variable]:
        """Returns the backbone's weights with these names, or else those that differ from its files."""
        return {}

    def input_specs(self) -> list[Any]:
        """Returns the `tf.TensorSpec`s of the arguments that an export calls the model with."""
        raise NotImplementedError

    def save_folder(self, path: PathLike) -> None:
        """Writes a model folder, which `tfcount.load` and every verb take. It may replace only a model folder."""
        model_folder.check_replaceable(folder := paths.parse(path))
        model_folder.save(self, folder)

    def export(
        self,
        filepath: PathLike,
        format: str = "tf_saved_model",
        verbose: bool | None = None,
        input_signature: Any = None,
        **kwargs: Any,
    ) -> None:
        """Keras's export, for any batch and image size. `tfcount.export_model` makes one that takes image files."""
        super().export(filepath, format, verbose, input_signature or self.input_specs(), **kwargs)
        if format == "tf_saved_model":
            unoptimized.mark(paths.parse(filepath))

    def describe_itself(self) -> dict[str, Any]:
        """Returns all that is stored besides the weights."""
        names = {"format_version": model_folder.FORMAT_VERSION, "task": self.config.task, "kind": self.config.kind}
        return {**names, "config": self.config.to_dict(), **self.arguments()}

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **self.describe_itself()}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        storage.check_version(config["format_version"], model_folder.FORMAT_VERSION, cls.__name__, "model")
        stored = migrations.model(config)
        arguments = {key: own for key, own in stored.items() if key not in ("format_version", "task", "kind", "config")}
        typed: Any = loading.from_stored(stored["config"], cls.__name__)
        model = cls(typed, backbone_dir=_backbone_dir.get(), **arguments)
        model._stored_version = config["format_version"]
        return model

    def load_own_variables(self, store: Any) -> None:
        """Keras calls this before it reads any layer's weights from the same `store`."""
        if self._stored_version < model_folder.FORMAT_VERSION:
            store.h5_file = migrations.keras_weights(store.h5_file, self.config, self._stored_version)
            self._stored_version = model_folder.FORMAT_VERSION


def read_keras_file(path: Path, backbone_dir: Path | None = None) -> StoredModel[Any]:
    token = _backbone_dir.set(backbone_dir)
    try:
        with paths.local_copy(path) as local:
            model = keras.saving.load_model(local, compile=False)
    except TfcountError:
        raise
    except Exception as error:  # The types of Keras, zipfile and h5py
        raise TfcountError(f"{path}: Keras cannot read it ({first_line(error)[:200]}).") from error
    finally:
        _backbone_dir.reset(token)
    if not isinstance(model, StoredModel):
        raise TfcountError(f"{path}: holds a Keras model that is not one of tfcount's counters or captioners.")
    return model
