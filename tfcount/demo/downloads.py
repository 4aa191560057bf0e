"""Writes what the page hands over: a spreadsheet, drawings, a COCO data set, the corrected labels, and captions."""

import collections
import contextlib
import io
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from PIL import ExifTags, Image

from tfcount.demo.corrections import Count, clipped
from tfcount.demo.survey import Survey, SurveyPhotograph
from tfcount.drawing import drawing_files
from tfcount.formats import count_tables
from tfcount.formats.coco_dataset import CocoDataset
from tfcount.formats.tables.columns import DRAWING, Columns
from tfcount.formats.tables.line_writer import LineWriter
from tfcount.formats.tables.sheet_writer import SheetWriter
from tfcount.images.decode import read_image
from tfcount.results import CountResult

SPREADSHEET, LABELS = "counts.xlsx", "labels.csv"
_LABEL_COLUMNS = ("image", "question", "count", "true_boxes", "points")
_CAPTION_COLUMNS = ("image", "caption", "score", "words", "unsure", "error")
_OF_THE_MODEL = ("low", "high", "confidence", "capped")


def answered(photograph: SurveyPhotograph, question: str) -> Count | None:
    count = photograph.counts.get(question)
    return count if count and "error" not in count.row else None


def labelled(photographs: Iterable[SurveyPhotograph]) -> Iterator[tuple[SurveyPhotograph, str, Count]]:
    """Yields the checked counts that can teach a lesson. That needs a name, and marks beyond any zone."""
    for photograph in photographs:
        for question, count in photograph.counts.items():
            if question and count.is_checked and not count.sketch.zone:
                yield photograph, question, count


def totals(photographs: Iterable[SurveyPhotograph], question: str) -> list[dict[str, Any]]:
    """Returns a row for each kind, and one for all of them if there are several."""
    counts = list(filter(None, (answered(photograph, question) for photograph in photographs)))
    total, checked = collections.Counter[str](), collections.Counter[str]()
    for count in counts:
        total.update(by_kind := count.by_kind())
        checked.update(by_kind if count.is_checked else {})
    rows = [(kind, total[kind], checked[kind]) for kind in total]
    rows += [("all kinds", total.total(), checked.total())] * (len(total) > 1)
    shared = {"photographs": len(counts), "photographs_checked": sum(count.is_checked for count in counts)}
    return [{"kind": kind, "count": number, "count_checked": sure, **shared} for kind, number, sure in rows]


def write_spreadsheet(path: Path, survey: Survey, photographs: Sequence[SurveyPhotograph], question: str) -> None:
    """A count that a person has changed or checked has no range."""
    sums = totals(photographs, question)
    kinds = {row["kind"]: f"count of {row['kind']}" for row in sums[:-1]}
    columns = count_tables.columns((), has_drawings=True, beside_count=("checked", "model_count", *kinds.values()))
    with contextlib.closing(SheetWriter(path, columns, drawings_from=path.parent)) as sheet:
        for photograph, drawing in zip(photographs, _drawing_names(photographs), strict=True):
            row: dict[str, Any] = {"image": photograph.name, "question": question}
            if not (count := answered(photograph, question)):
                failed = photograph.counts.get(question)
                sheet.write(row | {"error": photograph.error or (failed and failed.row["error"]) or "not counted yet"})
                continue
            row |= _row(count, photograph) | {"model_count": count.row["count"], "checked": count.is_checked}
            by_kind = count.by_kind()
            sheet.write(row | {DRAWING: drawing} | {heading: by_kind.get(kind, 0) for kind, heading in kinds.items()})
        for row in sums:
            sheet.append("totals", list(row), row)


def write_drawings(path: Path, survey: Survey, photographs: Sequence[SurveyPhotograph], question: str) -> None:
    """The archive has the spreadsheet too, so that its links lead somewhere."""
    write_spreadsheet(sheet := path.with_name(SPREADSHEET), survey, photographs, question)
    if not photographs:
        return
    with zipfile.ZipFile(path, "w") as archive:
        archive.write(sheet, SPREADSHEET)
        for photograph, name in zip(photographs, _drawing_names(photographs), strict=True):
            if count := answered(photograph, question):
                drawing = _drawing(read_image(survey.file(photograph, "preview")), photograph, count)
                archive.writestr(name, _jpeg(drawing, 90))


def write_coco(path: Path, survey: Survey, photographs: Sequence[SurveyPhotograph], question: str) -> None:
    """Is laid out as CVAT's own archives are. A photograph that other programs might read otherwise becomes a JPEG."""
    pairs = ((photograph, answered(photograph, question)) for photograph in photographs)
    if not (counted := [(own, count) for own, count in pairs if count and len(count.kept) == count.number]):
        return
    dataset, taken = CocoDataset(), set[str]()
    with zipfile.ZipFile(path, "w") as archive:
        for photograph, count in counted:
            content, suffix = _portable(survey.file(photograph))
            name = _file_name(photograph.name, suffix, taken)
            archive.writestr(f"images/default/{name}", content)
            row = _row(count, photograph)
            kinds, labels = ([count.classes.get(own, own) for own in names] for names in (count.kinds, row["labels"]))
            dataset.add(name, photograph.size, kinds, row | {"labels": labels}, checked=count.is_checked)
        archive.writestr("annotations/instances_default.json", dataset.text())


def write_labels(
    path: Path, photographs: Iterable[SurveyPhotograph], name_of: Callable[[SurveyPhotograph], str]
) -> None:
    """Writes the checked counts of every question as a table for `learn`."""
    with contextlib.closing(LineWriter(path, Columns(_LABEL_COLUMNS, _LABEL_COLUMNS))) as table:
        for photograph, question, count in labelled(photographs):
            table.write({"image": name_of(photograph), "question": question, **_label(photograph, count)})


def write_captions(path: Path, survey: Survey, photographs: Sequence[SurveyPhotograph], question: str) -> None:
    columns = Columns(_CAPTION_COLUMNS, [name for name in _CAPTION_COLUMNS if name != "words"])
    with contextlib.closing(SheetWriter(path, columns)) as sheet:
        for own in photographs:
            sheet.write({"image": own.name, **(own.caption or {"error": own.error or "not described yet"})})


WRITERS: dict[str, Callable[[Path, Survey, Sequence[SurveyPhotograph], str], None]] = {
    SPREADSHEET: write_spreadsheet,
    "drawings.zip": write_drawings,
    "coco.zip": write_coco,
    LABELS: lambda path, survey, photographs, question: write_labels(path, photographs, lambda own: own.name),
    "captions.xlsx": write_captions,
}


def _row(count: Count, photograph: SurveyPhotograph) -> dict[str, Any]:
    """Returns the model's row as a person has left it."""
    row = count.row | (dict.fromkeys(_OF_THE_MODEL) if count.is_checked or count.live_edits else {})
    row |= {"count": count.number, "boxes": [clipped(mark.box, photograph.size) for mark in count.kept]}
    return row | {"scores": [mark.score for mark in count.kept], "labels": [mark.label for mark in count.kept]}


def _label(photograph: SurveyPhotograph, count: Count) -> dict[str, Any]:
    boxes = np.reshape([mark.box for mark in count.kept], (-1, 4))
    if len(boxes) != count.number:  # A baseline's boxes are not the objects that it counted.
        return {"count": count.number}
    if any(mark.is_point for mark in count.kept):
        return {"count": count.number, "points": ((boxes[:, :2] + boxes[:, 2:]) / 2).round(2).tolist()}
    return {"count": count.number, "true_boxes": [clipped(box, photograph.size) for box in boxes]}


def _drawing_names(photographs: Sequence[SurveyPhotograph]) -> list[str]:
    stems = [(PurePosixPath(photograph.name).stem,) for photograph in photographs]
    return [path.with_suffix(".jpg").as_posix() for path in drawing_files.paths_for(Path("drawings"), stems)]


def _drawing(pixels: np.ndarray, photograph: SurveyPhotograph, count: Count) -> Image.Image:
    """Is the drawing of `count`, with its warnings."""
    row, zone = _row(count, photograph), (np.reshape(count.sketch.zone, (-1, 2)) * pixels.shape[1::-1]).tolist()
    row["boxes"] = (np.reshape(row["boxes"], (-1, 4)) * pixels.shape[1] / photograph.size[0]).tolist()
    row["question"] += " (checked)" if count.is_checked else " (corrected, not checked)" * bool(count.live_edits)
    return CountResult(**row, _image=pixels, _zone=zone).draw()


def _portable(file: Path) -> tuple[bytes, str]:
    with contextlib.suppress(OSError, ValueError), Image.open(file) as image:
        is_upright = image.getexif().get(ExifTags.Base.Orientation, 1) == 1
        if image.format in ("JPEG", "PNG") and image.mode in ("RGB", "L") and is_upright:
            return file.read_bytes(), ".png" if image.format == "PNG" else ".jpg"
    return _jpeg(Image.fromarray(read_image(file)), 95), ".jpg"


def _file_name(name: str, suffix: str, taken: set[str]) -> str:
    """Keeps a user's name where it is a safe and free path, and ends as its format does."""
    path = PurePosixPath(*([part for part in name.replace("\\", "/").split("/") if part.strip(". ")] or ["image"]))
    ending = path.suffix if path.suffix.lower().replace("jpeg", "jpg") == suffix else suffix
    stem = str(path.with_suffix("")).replace(":", "_")
    while (stem + ending).lower() in taken:
        stem += "_"
    taken.add((stem + ending).lower())
    return stem + ending


def _jpeg(image: Image.Image, quality: int) -> bytes:
    image.save(file := io.BytesIO(), "JPEG", quality=quality)
    return file.getvalue()
