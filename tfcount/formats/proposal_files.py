"""Reads object proposals: rows of `image` and `boxes`, with `scores` if the boxes are not already best first."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np

from tfcount.errors import ImageError, TfcountError
from tfcount.formats.tables import rows
from tfcount.images import edge_boxes
from tfcount.wording import quantity


class ProposalFile:
    """Boxes are `[x0, y0, x1, y1]` in pixels of the upright image, as `tfcount count --json` prints them."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._rows: dict[str, tuple[str, np.ndarray]] = {}
        for row in rows.read_rows(path, ("image", "boxes")):
            try:
                if (image := row.image()) in self._rows:
                    raise ValueError(f"{image} already has a row.")
                self._rows[image] = row.where, _best_first(_numbers(row, "boxes"), _numbers(row, "scores"))
            except ValueError as error:
                raise TfcountError(f"{row.where}: {error}") from None
        self.fingerprint = hashlib.sha256(path.read_bytes()).hexdigest()

    def boxes(self, image: str, width: int, height: int) -> np.ndarray:
        """The image's boxes in 0-1. Raises `ImageError` if it has none that can be used."""
        where, boxes = self._find(image)
        try:
            return edge_boxes.from_pixels(boxes, width, height)
        except ValueError as error:
            raise ImageError(f"{where}: {error}") from None

    def _find(self, image: str) -> tuple[str, np.ndarray]:
        """`image` may have more folders in front of it than the file's name for it has."""
        parts = image.replace("\\", "/").split("/")
        for start in range(len(parts)):
            if row := self._rows.get("/".join(parts[start:])):
                return row
        raise ImageError(f"{image}: {self._path} has no proposals for it.")


def _numbers(row: rows.Row, column: str) -> np.ndarray:
    value: Any = row.fields.get(column) or []
    try:
        return np.array(json.loads(value) if isinstance(value, str) else value, np.float32, ndmin=1)
    except (TypeError, ValueError, OverflowError, RecursionError):
        raise ValueError(f'"{column}" must be a list of numbers, or of boxes with four numbers each.') from None


def _best_first(boxes: np.ndarray, scores: np.ndarray) -> np.ndarray:
    if not scores.size:
        return boxes
    if scores.shape != boxes.shape[:1]:
        raise ValueError(f"it has {quantity(len(boxes), 'box', 'boxes')} and {quantity(scores.size, 'score')}.")
    return boxes[np.argsort(-scores, kind="stable")]
