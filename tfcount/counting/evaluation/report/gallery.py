"""The questions that the models miss by most, each with what every model counted."""

import dataclasses
import io
import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from tfcount.counting.evaluation.evaluator import Answered
from tfcount.counting.evaluation.report.series import Series
from tfcount.counting.inference import result_of
from tfcount.errors import ImageError
from tfcount.formats.image_names import Finder
from tfcount.images.decode import read_image
from tfcount.images.photograph import Photograph
from tfcount.records.sources import ImageFolder
from tfcount.wording import quantity

_ERRORS, _MOST_MODELS, _SIDE = 12, 4, 400

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Panel:
    """`count` is None for a question that got no answer."""

    model: str
    count: int | None
    jpeg: bytes


@dataclasses.dataclass(frozen=True)
class Error:
    image: str
    question: str
    true: int
    panels: list[Panel]


def worst_errors(all_series: Sequence[Series], photographs: Path | None) -> list[Error]:
    """By the mean miss of the models shown, and at most one for each image."""
    shown = _shown(all_series)
    rows, worst = zip(*(series.runs[0].answered for series in shown), strict=True), dict[str, tuple[Answered, ...]]()
    for row in sorted(filter(_miss, rows), key=_miss, reverse=True):
        worst.setdefault(row[0].question.image, row)
    chosen, errors = list(worst.values())[:_ERRORS], []
    for row, pixels in zip(chosen, _backgrounds([row[0] for row in chosen], photographs), strict=True):
        panels = [_panel(series.name, answered, pixels) for series, answered in zip(shown, row, strict=True)]
        errors.append(Error(row[0].question.image, row[0].question.text, row[0].question.count, panels))
    return errors


def _shown(all_series: Sequence[Series]) -> list[Series]:
    """A few that look at the image. Each head gets a place before any gets a second."""
    configs = [series.runs[0].config for series in all_series]
    names = [(type(config), config.head) for config in configs]
    seeing = [index for index, config in enumerate(configs) if not config.is_blind] or list(range(len(names)))
    by_turn = sorted(seeing, key=lambda index: names[:index].count(names[index]))
    return [all_series[index] for index in sorted(by_turn[:_MOST_MODELS])]


def _miss(row: Sequence[Answered]) -> int:
    return sum(own.miss for own in row)


def _backgrounds(rows: Sequence[Answered], folder: Path | None) -> list[np.ndarray]:
    """Each photograph in small, or where that cannot be had, grey in its shape."""
    images = ImageFolder(folder, read_image) if folder and folder.is_dir() else None
    find = Finder(images.names() if images and not all(images.holds(row.question.image) for row in rows) else ())
    found, problems = [], []
    for row in rows:
        try:
            if images is None:
                raise ImageError(f"{folder}: no such folder." if folder else "The records do not say where they are.")
            image = Image.fromarray(images(find(row.question.image) or row.question.image))
            size = image.size
        except ImageError as error:
            problems.append(error)
            image, size = Image.new("RGB", (1, 1), "lightgray"), (row.size[0], row.size[1]) if row.size else (4, 3)
        width, height = (max(1, round(side * _SIDE / max(size))) for side in size)
        found.append(np.asarray(image.resize((width, height))))
    if problems:
        _log.warning(
            "The gallery lacks %s. %s Name the folder with --images.",
            quantity(len(problems), "photograph"),
            problems[0],
        )
    return found


def _panel(model: str, row: Answered, pixels: np.ndarray) -> Panel:
    file = io.BytesIO()
    drawing = (
        result_of(row.question.text, row.answer, Photograph(pixels)).draw() if row.answer else Image.fromarray(pixels)
    )
    drawing.save(file, "JPEG", quality=85)
    return Panel(model, row.answer.count if row.answer else None, file.getvalue())
