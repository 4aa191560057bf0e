"""Object proposals from EdgeBoxes (Zitnick and Dollar 2014), through OpenCV. Does not import TensorFlow."""

import contextlib
import os
from typing import Any

import numpy as np
from PIL import Image

from tfcount.errors import TfcountError

_WORKING_SIZE = 320  # The longer side. EdgeBoxes' time grows with the area, and feature maps are far coarser.
_WHOLE_IMAGE = np.array([[0, 0, 1, 1]], np.float32)


class EdgeBoxes:
    """Finds boxes that enclose whole contours.

    Args:
        edge_model: A structured-edge model in OpenCV's format, as in the paper. Without one, edges are gradients.
    """

    def __init__(self, edge_model: str = "") -> None:
        try:
            import cv2

            self._cv2: Any = cv2
            self._ximgproc = self._cv2.ximgproc
        except (ImportError, AttributeError):
            raise TfcountError(
                'EdgeBoxes needs OpenCV\'s contrib modules: `pip install "tfcount[proposals]"`. Or give boxes of your '
                "own with --proposals."
            ) from None
        self._detector = self._read_model(os.path.expanduser(edge_model)) if edge_model else None

    def _read_model(self, path: str) -> Any:
        if not os.path.isfile(path):
            raise TfcountError(f"{path}: no such structured-edge model.")
        with contextlib.suppress(self._cv2.error, SystemError):
            file = self._cv2.FileStorage(path, self._cv2.FILE_STORAGE_READ)
            if file.getNode("options").getNode("numberOfTrees").real() > 0:  # OpenCV would divide by it, and crash.
                return self._ximgproc.createStructuredEdgeDetection(path)
        raise TfcountError(f"{path}: not a structured-edge model in OpenCV's format.")

    def __call__(self, pixels: np.ndarray, number: int) -> np.ndarray:
        """Up to `number` boxes in 0-1, best first. An image without edges gives itself."""
        height, width = pixels.shape[:2]
        width, height = (max(round(side * _WORKING_SIZE / max(height, width)), 32) for side in (width, height))
        small = np.asarray(Image.fromarray(pixels).resize((width, height)), np.float32) / 255
        edges, angles = self._gradient_edges(small) if self._detector is None else self._structured_edges(small)
        boxes, _ = self._ximgproc.createEdgeBoxes(maxBoxes=number).getBoundingBoxes(edges, angles)
        if not len(boxes):
            return _WHOLE_IMAGE
        corners = np.concatenate([boxes[:, :2] - 1, boxes[:, :2] + boxes[:, 2:]], axis=1)  # OpenCV counts these from 1.
        return np.clip(corners / (width, height, width, height), 0, 1).astype(np.float32)

    def _structured_edges(self, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        detector: Any = self._detector
        edges = detector.detectEdges(image)
        angles = detector.computeOrientation(edges)
        return detector.edgesNms(edges, angles), angles

    def _gradient_edges(self, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The strongest channel's gradient, thinned to one pixel, and its direction in 0 to pi."""
        cv2 = self._cv2
        smooth = cv2.GaussianBlur(image, (0, 0), 1.5)
        dx, dy = cv2.Sobel(smooth, cv2.CV_32F, 1, 0), cv2.Sobel(smooth, cv2.CV_32F, 0, 1)
        strongest = np.hypot(dx, dy).argmax(axis=-1)[..., None]
        dx, dy = (np.take_along_axis(values, strongest, -1)[..., 0] for values in (dx, dy))
        is_ridge = cv2.Canny((255 * dx).astype(np.int16), (255 * dy).astype(np.int16), 20, 40, L2gradient=True) > 0
        strength = np.hypot(dx, dy) * is_ridge
        return strength / max(strength.max(), 1e-6), (np.arctan2(dy, dx) % np.pi).astype(np.float32)


def pad(boxes: np.ndarray, number: int) -> np.ndarray:
    """The first `number` boxes, filled up with boxes that have no area, which models leave out."""
    return np.pad(boxes[:number], ((0, max(number - len(boxes), 0)), (0, 0))).astype(np.float32)


def from_pixels(boxes: Any, width: int, height: int) -> np.ndarray:
    """A user's `[x0, y0, x1, y1]` boxes in pixels, as boxes in 0-1. Raises `ValueError` if they are not that."""
    try:
        corners = np.asarray(boxes, np.float32)
    except (TypeError, ValueError):
        corners = np.empty(0, np.float32)
    if corners.ndim != 2 or corners.shape[1] != 4 or not len(corners) or not np.isfinite(corners).all():
        raise ValueError("proposals must be a list of one or more [x0, y0, x1, y1].")
    if (corners[:, 2:] < corners[:, :2]).any():
        raise ValueError("a proposal ends before it starts. Give [x0, y0, x1, y1], not [x, y, width, height].")
    if corners.max() <= 1 < min(width, height):
        raise ValueError("proposals must be in pixels, not in 0-1.")
    corners = np.clip(corners / np.array([width, height] * 2, np.float32), 0, 1)
    if not (has_area := (corners[:, 2:] > corners[:, :2]).all(axis=1)).any():
        raise ValueError(f"no proposal has any area inside the {width}x{height} image.")
    return np.asarray(corners[has_area])
