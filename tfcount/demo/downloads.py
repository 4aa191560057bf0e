"""Writes what the page hands over: a spreadsheet, drawings, and the corrected labels."""

import contextlib
import io
import zipfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from PIL import Image

from tfcount.demo.survey import Count, Photograph, Survey
from tfcount.drawing import drawing_files
from tfcount.drawing.numbered_boxes import draw_boxes
from tfcount.formats import count_tables
from tfcount.formats.tables.columns import DRAWING, Columns
from tfcount.formats.tables.line_writer import LineWriter
from tfcount.formats.tables.sheet_writer import SheetWriter
from tfcount.images.decode import read_image

SPREADSHEET, DRAWINGS, LABELS = "counts.xlsx", "drawings.zip", "labels.csv"
_LABEL_COLUMNS = ("image", "question", "count", "true_boxes", "points")


def write_spreadsheet(path: Path, photographs: Sequence[Photograph], question: str) -> None:
    """A checked count is a person's, so it has no range."""
    columns = count_tables.columns((), has_drawings=True, beside_count=("checked", "model_count"))
    with contextlib.closing(SheetWriter(path, columns, drawings_from=path.parent)) as sheet:
        for photograph, drawing in zip(photographs, _drawing_names(photographs), strict=True):
            row: dict[str, Any] = {"image": photograph.name, "question": question}
            if not (count := _answered(photograph, question)):
                failed = photograph.counts.get(question)
                sheet.write(row | {"error": photograph.error or (failed.row["error"] if failed else "not counted yet")})
                continue
            row |= count.row | {"count": count.number, "model_count": count.row["count"], "checked": count.is_checked}
            if count.is_checked:
                row |= dict.fromkeys(("low", "high", "confidence", "capped"))
            marks = {"boxes": [m.box for m in count.kept], "scores": [m.score for m in count.kept]}
            sheet.write(row | marks | {"labels": [mark.label for mark in count.kept], DRAWING: drawing})


def write_drawings(path: Path, survey: Survey, photographs: Sequence[Photograph], question: str) -> None:
    """The archive has the spreadsheet too, so that its links lead somewhere."""
    write_spreadsheet(sheet := path.with_name(SPREADSHEET), photographs, question)
    with zipfile.ZipFile(path, "w") as archive:
        archive.write(sheet, SPREADSHEET)
        for photograph, name in zip(photographs, _drawing_names(photographs), strict=True):
            if count := _answered(photograph, question):
                pixels = read_image(survey.file(photograph, "preview"))
                _drawing(pixels, photograph, question, count).save(file := io.BytesIO(), "JPEG", quality=90)
                archive.writestr(name, file.getvalue())


def write_labels(path: Path, photographs: Iterable[Photograph], name_of: Callable[[Photograph], str]) -> int:
    """Writes the checked counts of every question as a table for `learn`, and returns their number."""
    with contextlib.closing(LineWriter(path, Columns(_LABEL_COLUMNS, _LABEL_COLUMNS))) as table:
        for photograph in photographs:
            for question, count in photograph.counts.items():
                if count.is_checked:
                    table.write({"image": name_of(photograph), "question": question, **_label(photograph, count)})
    return table.rows


def _label(photograph: Photograph, count: Count) -> dict[str, Any]:
    boxes = np.reshape([mark.box for mark in count.kept], (-1, 4))
    if len(boxes) != count.number:  # A baseline's boxes are not the objects that it counted.
        return {"count": count.number}
    if any(mark.is_point for mark in count.kept):
        return {"count": count.number, "points": ((boxes[:, :2] + boxes[:, 2:]) / 2).round(2).tolist()}
    return {"count": count.number, "true_boxes": np.clip(boxes, 0, photograph.size * 2).round(2).tolist()}


def _answered(photograph: Photograph, question: str) -> Count | None:
    count = photograph.counts.get(question)
    return count if count and "error" not in count.row else None


def _drawing_names(photographs: Sequence[Photograph]) -> list[str]:
    stems = [(PurePosixPath(photograph.name).stem,) for photograph in photographs]
    return [path.with_suffix(".jpg").as_posix() for path in drawing_files.paths_for(Path("drawings"), stems)]


def _drawing(pixels: np.ndarray, photograph: Photograph, question: str, count: Count) -> Image.Image:
    boxes = np.reshape([mark.box for mark in count.kept], (-1, 4)) * pixels.shape[1] / photograph.size[0]
    caption = f"{count.row['subject']}: {count.number} (checked)" if count.is_checked else count.text
    kinds, labels = count.row["subject"].split(", "), [mark.label for mark in count.kept]
    return draw_boxes(pixels, boxes.tolist(), caption, [question], kinds if set(labels) <= set(kinds) else (), labels)
