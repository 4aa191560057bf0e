"""Writes the next version of a model for TF Serving. It appears only once it is whole and checked."""

import dataclasses
import logging
from pathlib import Path

import tfcount
from tfcount.backbones import hardware
from tfcount.captioning import image_encoder
from tfcount.captioning.config import check_search
from tfcount.captioning.inference import LoadedCaptioner
from tfcount.configuration.schema import COUNTING, Config, check_precision
from tfcount.counting.config import CounterConfig, check_limit, parse_zoom
from tfcount.counting.inference import LoadedCounter
from tfcount.errors import TfcountError
from tfcount.export import samples, serving_files, signature_parts, versions
from tfcount.export.captioner_signatures import CaptionerSignatures
from tfcount.export.check import check
from tfcount.export.counter_signatures import CounterSignatures
from tfcount.io import paths, storage
from tfcount.models import Captioner, Counter
from tfcount.saving.model_folder import ModelFolder
from tfcount.types import PathLike

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Exported:
    """A new version's folder, and the names of its signatures."""

    path: Path
    signatures: list[str]


def export_model(
    model: PathLike,
    output: PathLike,
    *,
    xla: bool = False,
    max_count: int | None = None,
    beam: int | None = None,
    backbone_dir: PathLike | None = None,
    zoom: str | int = "auto",
    precision: str = "float32",
) -> Exported:
    """Writes a SavedModel for TF Serving, which takes a photograph's file, and checks it against the Python model.

    Args:
        model: A model folder, or a shipped model's name.
        output: The folder of versions. Its name is the served model's.
        xla: Compiles the backbone with XLA, which the server must then allow.
        max_count: Where a counter stops. Defaults to the model's limit.
        beam: A captioner's beam. Defaults to the model's.
        backbone_dir: A folder with the backbone's files. Defaults to `$TFCOUNT_BACKBONE_DIR`.
        zoom: How a counter cuts tiles, as in `LoadedCounter.count`.
        precision: What the backbone multiplies in. "auto" is "float16" on a GPU, and else "float32". All but
            "float32" imply `xla`.

    Raises:
        TfcountError: The model cannot be loaded, the output cannot be written, or the check fails.
    """
    check_limit(max_count)
    check_search(beam)
    check_precision(precision)
    precision = hardware.served_precision(precision)
    folder, files = ModelFolder.open(model, Config), paths.local(backbone_dir, "backbone_dir")
    task, target = folder.config.task, paths.parse(output)
    misplaced, value = ("beam", beam) if task == COUNTING else ("max_count", max_count)
    if value:
        raise TfcountError(f"--{misplaced} is not for {model}, a model for {task}.")
    parts = parse_zoom(zoom, folder.config if isinstance(folder.config, CounterConfig) else None)
    if parts and task != COUNTING:
        raise TfcountError(f"--zoom is not for {model}, a model for {task}.")
    versions.check_output(target, task)
    with storage.exclusive(target / ".lock", target):
        if task == COUNTING:
            counter = folder.load(Counter, files)
            precision = hardware.precision_for(counter.config, precision)
            signatures = CounterSignatures(counter, xla, max_count, parts, precision).all()
            loaded = LoadedCounter(counter, is_short_lived=True, precision=precision)
            requests = samples.for_counter(loaded, max_count, zoom)
        else:
            captioner = folder.load(Captioner, files)
            precision = image_encoder.precision_for(captioner.config, precision)
            signatures = CaptionerSignatures(captioner, xla, beam, precision).all()
            requests = samples.for_captioner(LoadedCaptioner([captioner], precision=precision), beam)
        xla = xla or precision != "float32"
        version = versions.next_version(target)
        with storage.atomic_folder(version, last=versions.GRAPH) as saved_model:
            _log.info("Writing the SavedModel.")
            signature_parts.save(signatures, saved_model)
            inputs = {signature: sample.inputs for signature, sample in requests.items()}
            serving_files.write_warmup(saved_model, serving_files.model_name(target), inputs)
            description = {"tfcount": tfcount.__version__, "task": task, "weights": folder.fingerprint()}
            options = {"xla": xla, "max_count": max_count, "beam": beam, "zoom": zoom, "precision": precision}
            storage.write_json(saved_model / versions.DESCRIPTION, description | options)
            _log.info("Checking it in a fresh process.")
            check(saved_model, requests)
            if version.exists():
                raise TfcountError(f"{version}: something else has made this version meanwhile. Export again.")
            serving_files.write_configs(target)
    if "serving_default" not in signatures:
        _log.warning("No graph can make this model's object proposals, so from_regions is its only signature.")
    if xla:
        _log.info("Start TF Serving with --xla_cpu_compilation_enabled, or on a GPU --xla_gpu_compilation_enabled.")
    return Exported(version, list(signatures))
