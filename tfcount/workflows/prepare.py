"""Turns labels and photographs into a record folder."""

import collections
import dataclasses
import functools
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tfcount import configuration, startup
from tfcount.captioning import prepare as captioning
from tfcount.configuration.kinds import DEFAULT_NAMES
from tfcount.configuration.schema import CAPTIONING, COUNTING, Config, check_precision
from tfcount.counting.data import prepare as counting
from tfcount.errors import UsageError
from tfcount.io import paths
from tfcount.records.request import PrepareRequest
from tfcount.types import PathLike

if TYPE_CHECKING:
    from tfcount.records.writer import ShardWriter

# Each source's task, and the argument that names its labels
SOURCES = {
    "questions": (COUNTING, "questions"),
    "boxes": (COUNTING, "annotations"),
    "howmany_qa": (COUNTING, "vqa"),
    "tallyqa": (COUNTING, "questions"),
    "captions": (CAPTIONING, "captions"),
}
_ONLY_FOR = {"proposals": "captions", "visual_genome": "howmany_qa", "ids": "howmany_qa", "count_crowds": "boxes"}
_JOBS: dict[str, Any] = {COUNTING: counting.make_job, CAPTIONING: captioning.make_job}

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Prepared:
    """A record folder. `num_labels` counts its questions or captions, and `skipped` is its manifest's list."""

    path: Path
    num_images: int
    num_labels: int
    skipped: list[dict[str, Any]]


def prepare(
    source: str,
    *,
    config: configuration.ConfigLike,
    output: PathLike,
    images: PathLike | None = None,
    features: PathLike | None = None,
    questions: PathLike | None = None,
    annotations: PathLike | None = None,
    vqa: PathLike | None = None,
    captions: PathLike | None = None,
    split: PathLike | None = None,
    visual_genome: PathLike | None = None,
    ids: PathLike | None = None,
    region_descriptions: PathLike | None = None,
    proposals: PathLike | None = None,
    overrides: Mapping[str, Any] | None = None,
    backbone_dir: PathLike | None = None,
    beam: Sequence[str] | None = None,
    count_crowds: bool = False,
    augment: str | None = None,
    precision: str | None = None,
) -> Prepared:
    """Writes records for `train` and `evaluate`. If it is interrupted, the same call goes on from where it stopped.

    The arguments that are not listed here are the flags of `tfcount prepare`.

    Args:
        source: "questions", "boxes", "howmany_qa", "tallyqa" or "captions".
        config: A config's name, its file, or a dict of keys, with packaged values for the rest.
        overrides: New values for some of the config's keys.
        beam: Apache Beam's pipeline options, which may be none, to run as such a pipeline.

    Raises:
        TfcountError: An input cannot be used, or the output cannot be written.
    """
    check_precision(precision)
    labels = {"questions": questions, "annotations": annotations, "vqa": vqa, "captions": captions}
    extras = {"visual_genome": visual_genome, "ids": ids, "proposals": proposals}
    given = {name for name, value in {**labels, **extras, "count_crowds": count_crowds}.items() if value}
    task, labels_name = _check_source(source, given)
    if str(captions).startswith(captioning.TFDS):
        if images:
            raise UsageError("TensorFlow Datasets has its own images, in $TFDS_DATA_DIR. Leave out --images.")
    elif bool(images) == bool(features):
        raise UsageError("give either --images or --features.")
    if augment and (task != COUNTING or features):
        raise UsageError("--augment makes scenes for a counter, from --images.")
    if (loaded := configuration.load(config, overrides)).task != task:
        raise UsageError(f"`prepare {source}` needs a config for {task}, such as --config={DEFAULT_NAMES[task]}.")
    folders = [paths.optional(images), paths.optional(features), paths.local(backbone_dir, "backbone_dir")]
    if beam is not None:  # Its workers may start in another folder.
        folders = [folder and folder.absolute() for folder in folders]
    others = {**extras, "annotations": annotations, "region_descriptions": region_descriptions}
    files: dict[str, Any] = {name: paths.optional(value) for name, value in others.items()}
    choices = (source, str(labels[labels_name]), None if split is None else str(split), count_crowds, augment)
    write_shards, target = None if beam is None else _beam_writer(beam), paths.parse(output)
    request = PrepareRequest(*choices, target, *folders, **files)
    job, skipped = _JOBS[task](request, loaded, functools.partial(_start, target, loaded, precision))
    from tfcount.records import record_folder, writer

    if source == "howmany_qa":  # A report on these records may be compared with the counting paper's figures.
        job.notes["source"] = source
    folder = writer.write_records(job, skipped, target, write_shards or writer.write_here)
    if features:
        folder.mention_precision(precision)
    manifest = folder.manifest
    written = manifest["num_questions"] if task == COUNTING else manifest["num_captions"]
    _report_skipped(manifest["skipped"])
    if lost := sum(job.num_labels.values()) - written:
        _log.warning("The images that were skipped had %d of the %s.", lost, record_folder.LABELS[task])
    return Prepared(folder.path, manifest["num_images"], written, manifest["skipped"])


def _check_source(source: str, given: set[str]) -> tuple[str, str]:
    if source not in SOURCES:
        raise UsageError(f"name one source: {' or '.join(SOURCES)}.")
    task, labels_name = SOURCES[source]
    if given - _ONLY_FOR.keys() - ({"annotations"} if source == "captions" else set()) != {labels_name}:
        what = {"howmany_qa": "folder", "boxes": "file or folder"}.get(source, "file")
        raise UsageError(f"`prepare {source}` reads one {what}, named with --{labels_name}.")
    for name, owner in _ONLY_FOR.items():
        if name in given and source != owner:
            raise UsageError(f"--{name} is for `prepare {owner}`.")
    return task, labels_name


def _start(output: Path, config: Config, precision: str | None) -> Config:
    """Checks the output, and returns the config with its precision. A run that goes on keeps the one it began with."""
    startup.import_tensorflow()
    from tfcount.backbones import hardware
    from tfcount.records import record_folder, writer

    writer.check_output(output)
    if precision == "float32":
        hardware.keep_float32_exact()
    if (precision or config.wanted_precision) == "auto":
        precision = record_folder.precision_begun(output) or precision
    return config.computing_in(precision) if precision else config


def _beam_writer(options: Sequence[str]) -> "ShardWriter":
    startup.import_tensorflow()
    logging.disable(logging.WARNING)  # On import, Beam warns of connectors that are not installed.
    try:
        from tfcount.records.beam_pipeline import BeamWriter
    finally:
        logging.disable(logging.NOTSET)
    return BeamWriter(options)


def _report_skipped(skipped: Sequence[Mapping[str, Any]]) -> None:
    by_reason = collections.defaultdict(list)
    for entry in skipped:
        by_reason[entry["reason"]].append(entry)
    for reason, entries in by_reason.items():
        count = sum(entry.get("count", 1) for entry in entries)
        listed = ", all listed in manifest.json" if count == len(entries) else ""
        _log.warning("Skipped %d (%s)%s. The first: %s", count, reason, listed, entries[0]["detail"])
