"""Writes the next version of a model for TF Serving. It appears only once it is whole and checked."""

import logging
from collections.abc import Mapping
from pathlib import Path

import tensorflow as tf
from tfcount.export import samples, serving_files
from tfcount.export.captioner_signatures import CaptionerSignatures
from tfcount.export.check import check
from tfcount.export.counter_signatures import CounterSignatures
from tfcount.export.signature_parts import Signature

import tfcount
from tfcount.configuration import COUNTING
from tfcount.errors import TfcountError
from tfcount.inference import LoadedCaptioner, LoadedCounter
from tfcount.io import paths, storage
from tfcount.saving.model_folder import ModelFolder

_DESCRIPTION = Path(serving_files.EXTRA_ASSETS, "tfcount.json")
_GRAPH = "saved_model.pb"  # What loaders know a SavedModel by
_OTHER_PARTS = {"assets", serving_files.EXTRA_ASSETS, "fingerprint.pb", "variables"}

_log = logging.getLogger(__name__)


def export(
    name: str,
    output: Path,
    xla: bool = False,
    max_count: int | None = None,
    beam: int | None = None,
    backbone_dir: Path | None = None,
) -> tuple[Path, list[str]]:
    """Returns the new version's folder, and its signatures."""
    folder = ModelFolder.open(name)
    is_counter = folder.config.task == COUNTING
    if beam if is_counter else max_count:
        raise TfcountError(
            f"--{'beam' if is_counter else 'max_count'} is not for {name}, a model for {folder.config.task}."
        )
    _check_output(output, folder.config.task)
    with storage.writing(output):
        output.mkdir(parents=True, exist_ok=True)
    with storage.exclusive(output / ".lock", output):
        model = folder.load(backbone_dir)
        if is_counter:
            signatures = CounterSignatures(model, xla, max_count).all()
            requests = samples.for_counter(LoadedCounter(model), max_count)
        else:
            signatures = CaptionerSignatures(model, xla, beam).all()
            requests = samples.for_captioner(LoadedCaptioner([model]), beam)
        version = _next_version(output)
        with storage.atomic_folder(version, last=_GRAPH) as saved_model:
            _log.info("Writing the SavedModel.")
            _save(signatures, saved_model)
            inputs = {signature: sample.inputs for signature, sample in requests.items()}
            serving_files.write_warmup(saved_model, serving_files.model_name(output), inputs)
            description = {"tfcount": tfcount.__version__, "task": folder.config.task, "weights": folder.fingerprint()}
            storage.write_json(
                saved_model / _DESCRIPTION, description | {"xla": xla, "max_count": max_count, "beam": beam}
            )
            _log.info("Checking it in a fresh process.")
            check(saved_model, requests)
            if _is_taken(version):
                raise TfcountError(f"{version}: something else has made this version meanwhile. Export again.")
            serving_files.write_configs(output)
    return version, list(signatures)


def _versions(output: Path) -> list[str]:
    return [path.name for path in output.glob("*") if path.name.isdecimal()]


def _next_version(output: Path) -> Path:
    newest = max(map(int, _versions(output)), default=0)
    is_cut_short = newest and (output / str(newest)).exists() and not _is_taken(output / str(newest))
    return output / str(newest if is_cut_short else newest + 1)


def _is_taken(version: Path) -> bool:
    """At a URL, a version without its graph is an upload that was cut short."""
    if not paths.is_url(version):
        return version.exists()
    return version.is_file() or any(path.name not in _OTHER_PARTS for path in version.glob("[!.]*"))


def _check_output(output: Path, task: str) -> None:
    versions, configs = _versions(output), (serving_files.MODELS_CONFIG, serving_files.BATCHING_CONFIG)
    others = [path for path in output.glob("[!.]*") if path.name not in configs]
    if output.is_file() or (others and not any(_may_be_a_saved_model(output / version) for version in versions)):
        raise TfcountError(f"{output}: holds something else. Name a new or empty folder, or one with earlier versions.")
    for version in versions:
        if (file := output / version / _DESCRIPTION).exists() and (
            other := storage.read_json(file).get("task")
        ) != task:
            raise TfcountError(
                f"{output}: serves a model for {other}, which a model for {task} would replace. Name another folder."
            )


def _may_be_a_saved_model(folder: Path) -> bool:
    """Or a part of one. A folder of photographs by year has numbers for names too."""
    names = {path.name for path in folder.glob("[!.]*")}
    return folder.is_dir() and (bool(names & {_GRAPH, f"{_GRAPH}txt"}) or names <= _OTHER_PARTS)


def _save(signatures: Mapping[str, Signature], path: Path) -> None:
    """Tracks bare variables. With the Keras model itself, an export loads in Python but not in TF Serving.

    Keras's `ExportArchive` would do that too, but always adds a `serving_default`.
    """
    functions = {
        name: tf.function(function, inputs, autograph=False).get_concrete_function()
        for name, (function, inputs) in signatures.items()
    }
    module = tf.Module()
    module.weights = list({id(v): v for function in functions.values() for v in function.variables}.values())
    with paths.os_errors(path):
        tf.saved_model.save(
            module, str(path), functions, tf.saved_model.SaveOptions(experimental_custom_gradients=False)
        )
