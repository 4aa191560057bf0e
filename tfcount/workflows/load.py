"""Loads a model for use on photographs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, overload

import keras

from tfcount.captioning.inference import LoadedCaptioner
from tfcount.configuration import COUNTING
from tfcount.counting.inference import LoadedCounter
from tfcount.errors import TfcountError
from tfcount.io import paths
from tfcount.saving.model_folder import ModelFolder, open_ensemble
from tfcount.types import PathLike

__all__ = ["LoadedCaptioner", "LoadedCounter", "load"]


@overload
def load(model: Literal["counter", "counter_fast"] = ..., *, backbone_dir: PathLike | None = None) -> LoadedCounter: ...


@overload
def load(
    model: Literal["captioner"], *, ensemble: Sequence[PathLike] = (), backbone_dir: PathLike | None = None
) -> LoadedCaptioner: ...


@overload
def load(model: PathLike, *, ensemble: Sequence[PathLike] = (), backbone_dir: PathLike | None = None) -> Any: ...


def load(
    model: PathLike = "counter", *, ensemble: Sequence[PathLike] = (), backbone_dir: PathLike | None = None
) -> LoadedCounter | LoadedCaptioner:
    """Loads a counter or a captioner. Its backbone is fetched from Hugging Face on first use, and cached.

    Args:
        model: A shipped model, "counter", "counter_fast" or "captioner", or the path or URL of a model folder.
        ensemble: Further captioners with the same vocabulary, whose word probabilities are averaged with `model`'s.
        backbone_dir: A folder with the backbone's files, to use instead. Defaults to `$TFCOUNT_BACKBONE_DIR`.

    Raises:
        TfcountError: A model or its backbone cannot be found or read.
    """
    if keras.config.backend() != "tensorflow":
        raise TfcountError(
            f"tfcount needs Keras on TensorFlow, not {keras.config.backend()}. Set KERAS_BACKEND=tensorflow."
        )
    if isinstance(ensemble, str | Path):
        raise TypeError(f"ensemble must be a list of models, not {ensemble!r}.")
    if paths.is_url(backbone_dir):
        raise TfcountError(f"{backbone_dir}: backbone_dir takes a local path, not a URL.")
    files = Path(backbone_dir).expanduser() if backbone_dir else None
    if not ensemble and (folder := ModelFolder.open(model)).config.task == COUNTING:
        return LoadedCounter(folder.load(files))
    return LoadedCaptioner([folder.load(files) for folder in open_ensemble([model, *ensemble])])
