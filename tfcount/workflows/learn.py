"""Teaches a counter some subjects from a few labelled photographs: `prepare`, then `train`, in a temporary folder."""

import dataclasses
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import tfcount
from tfcount import configuration, progress
from tfcount.configuration.schema import Role, check_precision
from tfcount.counting.config import CounterConfig, parse_zoom
from tfcount.counting.data.prepare import region_maker
from tfcount.counting.lesson_reports import LessonReport
from tfcount.errors import TfcountError, UsageError
from tfcount.io import destinations, paths, storage
from tfcount.saving import model_folder
from tfcount.saving.model_folder import ModelFolder
from tfcount.types import PathLike

_CONFIG = "lessons"
_EVERY_ABSENT_CLASS = 1000
# About where in the whole time each stage begins and ends
_STAGES = {"Preparing": (0, 0.1), "Encoding tiles": (0.1, 0.4), "Training": (0.4, 0.6), "Tuning the matcher": (0.6, 1)}


@dataclasses.dataclass(frozen=True)
class Learned:
    """The new model folder, and what was found for each subject."""

    model: Path
    subjects: list[LessonReport]


def learn(
    *,
    images: PathLike,
    output: PathLike,
    annotations: PathLike | None = None,
    questions: PathLike | None = None,
    init_from: PathLike = "counter",
    split: PathLike | None = None,
    count_crowds: bool = False,
    zoom: str | int = "auto",
    overrides: Mapping[str, Any] | None = None,
    backbone_dir: PathLike | None = None,
    precision: str | None = None,
    on_progress: Callable[[str, float], object] | None = None,
) -> Learned:
    """Teaches a counter your own objects, from 10 to 30 photographs. Its answers about other subjects stay the same.

    Args:
        images: The folder of photographs.
        output: The model folder to write. It may replace only a model folder.
        annotations: Labelled boxes: a COCO file, a YOLO folder or a folder of Pascal VOC files.
        questions: Or else a table with image, question and count, and optionally points or true_boxes.
        init_from: The counter to start from. It keeps what it has learned of other subjects.
        split: The split to use, "all", or a file that lists images. Defaults to all but dev and test splits.
        count_crowds: Whether a COCO entry with iscrowd is one object.
        zoom: "auto" chooses from the labels how to look. A number N has the detector alone count, in N by N parts.
        overrides: New values for some keys of the config `lessons`.
        backbone_dir: A folder with the backbone's files. Defaults to `$TFCOUNT_BACKBONE_DIR`.
        precision: What the backbone multiplies in, now and in the new model. Defaults to the starting model's.
        on_progress: Is told the stage, and about what share of all the work is done. What it raises ends the learning.

    Raises:
        TfcountError: An input cannot be used, or the output cannot be written.
    """
    if bool(annotations) == bool(questions):
        raise UsageError("give either --annotations or --questions.")
    check_precision(precision)
    start, target = ModelFolder.open(init_from, CounterConfig), paths.parse(output)
    if not start.config.is_tiled:
        raise TfcountError(f"--init_from={init_from}: only a model of the same kind as `counter` can take lessons.")
    region_maker(start.config).check_all([], start)
    model_folder.check_replaceable(target)
    destinations.check([target / model_folder.DESCRIPTION], [])
    own = {"lesson_zoom": parse_zoom(zoom), "absent_per_image": _EVERY_ABSENT_CLASS, **(overrides or {})}
    if lessons := start.arguments["lessons"]:
        own.setdefault("lesson_units", lessons[0]["units"])
    config = configuration.load(_CONFIG, start.config.with_role(Role.WEIGHTS, Role.MODEL) | own)
    config = config.computing_in(precision) if precision else config
    has_matcher = bool(start.arguments["matcher"]) and not config["lesson_zoom"]
    with tempfile.TemporaryDirectory(prefix="tfcount-") as work, progress.listening(_overall(on_progress, has_matcher)):
        records = tfcount.prepare(
            "boxes" if annotations else "questions",
            config=config,
            output=Path(work, "records"),
            images=images,
            annotations=annotations,
            questions=questions,
            split=split,
            count_crowds=count_crowds,
            backbone_dir=backbone_dir,
            precision=precision,
        )
        trained = tfcount.train(
            config, train=records.path, workdir=Path(work, "run"), init_from=init_from, backbone_dir=backbone_dir
        )
        if has_matcher:
            _teach_matcher(trained.model, records.path, paths.local(backbone_dir, "backbone_dir"))
        ModelFolder.open(trained.model, CounterConfig).copy_to(target)
    return Learned(target, storage.read_json(target / model_folder.LEARNED, list[LessonReport]))


def _overall(on_progress: progress.Listener | None, has_matcher: bool) -> progress.Listener:
    def listen(stage: str, share: float) -> None:
        if on_progress and stage in _STAGES:
            start, end = _STAGES[stage]
            on_progress(stage, (start + min(share, 1) * (end - start)) / (1 if has_matcher else _STAGES["Training"][1]))

    return listen


def _teach_matcher(model: Path, records: Path, backbone_dir: Path | None) -> None:
    """Rewrites a model folder that has just got its adapters."""
    from tfcount.counting.tiled.adapters import classes
    from tfcount.counting.tiled.matching import teaching
    from tfcount.counting.tiled.model import TiledCounter
    from tfcount.records.record_folder import RecordFolder

    folder, labelled = ModelFolder.open(model, CounterConfig), RecordFolder.open(records)
    reports = storage.read_json(model / model_folder.LEARNED, list[LessonReport])
    adapted, groups = (
        folder.load(TiledCounter, backbone_dir, with_backbone=False),
        classes.by_class([labelled], warn=False),
    )
    taught, reports = teaching.teach(adapted, labelled, groups, reports, backbone_dir)
    model_folder.save(taught, model, folder.subjects(), [vars(report) for report in reports])
