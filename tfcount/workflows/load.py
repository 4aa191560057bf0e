"""Loads a model for use on photographs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack, overload

import keras

from tfcount.captioning.counter_check import Verifier
from tfcount.captioning.ensemble import open_members
from tfcount.captioning.inference import LoadedCaptioner
from tfcount.configuration.schema import Config, check_precision
from tfcount.counting.inference import LoadedCounter
from tfcount.errors import TfcountError
from tfcount.images.read_ahead import ReadAhead
from tfcount.io import paths
from tfcount.models import Captioner, Counter
from tfcount.saving import stored_model
from tfcount.saving.model_folder import ModelFolder
from tfcount.types import PathLike


class _Options(TypedDict, total=False):
    ensemble: Sequence[PathLike]
    backbone_dir: PathLike | None
    precision: str | None


@overload
def load(model: Literal["counter"] = ..., **options: Unpack[_Options]) -> LoadedCounter: ...
@overload
def load(model: Literal["captioner"], **options: Unpack[_Options]) -> LoadedCaptioner: ...
@overload
def load(model: PathLike, **options: Unpack[_Options]) -> Any: ...
def load(
    model: PathLike = "counter",
    *,
    ensemble: Sequence[PathLike] = (),
    backbone_dir: PathLike | None = None,
    precision: str | None = None,
) -> LoadedCounter | LoadedCaptioner:
    """Loads a counter or a captioner. Its backbone is fetched from Hugging Face on first use, and cached.

    Args:
        model: "counter" or "captioner", a model folder's path or URL, or a `.keras` file.
        ensemble: Further captioners with the same vocabulary, whose word probabilities are averaged with `model`'s.
        backbone_dir: A folder with the backbone's files, to use instead. Defaults to `$TFCOUNT_BACKBONE_DIR`.
        precision: What the backbone multiplies in: "auto" for this machine's quickest, "float32" for the same answers
            on every machine, "int8", "bfloat16" or "float16". Defaults to the model's. On a GPU, "float32" turns
            TensorFloat-32 off for the whole process.

    Raises:
        TfcountError: A model or its backbone cannot be found or read.
    """
    return load_for(None, model, ensemble, backbone_dir, precision)


def load_for(
    ahead: ReadAhead | None,
    model: PathLike,
    ensemble: Sequence[PathLike],
    backbone_dir: PathLike | None,
    precision: str | None,
) -> Any:
    """Is `load`, for a caller that reads its photographs with `ahead`."""
    check_precision(precision)
    if keras.config.backend() != "tensorflow":
        raise TfcountError(
            f"tfcount needs Keras on TensorFlow, not {keras.config.backend()}. Set KERAS_BACKEND=tensorflow."
        )
    if isinstance(ensemble, str | Path):
        raise TypeError(f"ensemble must be a list of models, not {ensemble!r}.")
    files, path = paths.local(backbone_dir, "backbone_dir"), paths.parse(model)

    def load_counter() -> Verifier:
        counter = ModelFolder.open("counter", Config).load(Counter, files)
        return LoadedCounter(counter, is_short_lived=True, precision=precision).count

    if ensemble:
        members = [folder.load(Captioner, files) for folder in open_members([model, *ensemble])]
        return LoadedCaptioner(members, load_counter, precision=precision, ahead=ahead)
    if path.suffix == ".keras" and path.is_file():
        loaded = stored_model.read_keras_file(path, files)
    else:
        loaded = ModelFolder.open(model, Config).load(stored_model.StoredModel, files)
    if isinstance(loaded, Counter):
        return LoadedCounter(loaded, precision=precision, ahead=ahead)
    return LoadedCaptioner([loaded], load_counter, precision=precision, ahead=ahead)
