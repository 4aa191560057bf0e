"""Reads object proposals: rows of `image` and `boxes`, with `scores` if the boxes are not already best first."""

import hashlib
from pathlib import Path

import numpy as np

from tfcount.errors import ImageError, TfcountError
from tfcount.formats.image_names import Finder, with_slashes
from tfcount.formats.tables.rows import Row, list_in
from tfcount.formats.tables.table_file import read_rows
from tfcount.images import edge_boxes
from tfcount.wording import quantity


class ProposalFile:
    """Boxes are `[x0, y0, x1, y1]` in pixels of the upright image, as `tfcount count --json` prints them."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._rows: dict[str, tuple[str, np.ndarray]] = {}
        for row in read_rows(path, ("image", "boxes")):
            try:
                if (image := row.image()) in self._rows:
                    raise ValueError(f"{image} already has a row.")
                self._rows[image] = row.where, _best_first(_numbers(row, "boxes"), _numbers(row, "scores"))
            except ValueError as error:
                raise TfcountError(f"{row.where}: {error}") from None
        self._find = Finder(self._rows)
        self.fingerprint = hashlib.sha256(path.read_bytes()).hexdigest()

    def boxes(self, image: str, width: int, height: int) -> np.ndarray:
        """Returns the image's boxes in 0-1, or raises `ImageError` if it has none that can be used."""
        if not (name := self._find.by_ending(with_slashes(image))):
            raise ImageError(f"{image}: {self._path} has no proposals for it.")
        where, boxes = self._rows[name]
        try:
            return edge_boxes.from_pixels(boxes, width, height)
        except ValueError as error:
            raise ImageError(f"{where}: {error}") from None


def _numbers(row: Row, column: str) -> np.ndarray:
    try:
        return np.array(list_in(row.fields.get(column) or []), np.float32, ndmin=1)
    except (TypeError, ValueError, OverflowError, RecursionError):
        raise ValueError(f'"{column}" must be a list of numbers, or of boxes with four numbers each.') from None


def _best_first(boxes: np.ndarray, scores: np.ndarray) -> np.ndarray:
    if not scores.size:
        return boxes
    if scores.shape != boxes.shape[:1]:
        raise ValueError(f"it has {quantity(len(boxes), 'box', 'boxes')} and {quantity(scores.size, 'score')}.")
    return boxes[np.argsort(-scores, kind="stable")]
