"""Decodes and checks one image's bottom-up-attention features (Anderson et al. 2018).

The readers raise `ValueError` for damage, and for feature vectors that do not have the `length` that is asked for.
"""

import base64
import binascii
import contextlib
import re
import zipfile
from collections.abc import Iterator
from typing import IO, Any

import numpy as np

from tfcount.errors import ImageError, TfcountError
from tfcount.formats.examples import ImageRegions
from tfcount.io import archives, paths

COLUMNS = "image_id, image_w, image_h, num_boxes, boxes, features"
_NPZ_NAMES = {
    "features": ("x", "features", "feat"),
    "boxes": ("boxes", "bbox"),
    "width": ("image_w", "img_w", "image_width"),
    "height": ("image_h", "img_h", "image_height"),
}
_MOST_BOXES = 1000
MOST_BYTES = 2**28  # Of one image's row or array: 1,000 regions of 50,000 features
_MOST_IN_FRACTIONS = 1.5  # A detector's boxes may reach a little past the edge.


class PastLimitError(Exception):
    """An image's features may be whole, but are too large to take."""


def from_row(line: bytes, length: int | None) -> ImageRegions:
    fields = line.rstrip().split(b"\t")
    if len(fields) != 6:
        raise ValueError(f"{len(fields)} fields, where there should be {COLUMNS}")
    if not all(re.fullmatch(rb"\s*[0-9]{1,7}(\.0*)?\s*", field) for field in fields[1:4]):
        raise ValueError("image_w, image_h and num_boxes must be whole numbers")
    width, height, number = (int(float(field)) for field in fields[1:4])
    _check_number(number)
    boxes, features = (_floats(name, field, number) for name, field in (("boxes", fields[4]), ("features", fields[5])))
    return _checked(features, boxes, width, height, length)


def _floats(name: str, field: bytes, rows: int) -> np.ndarray:
    try:
        content = base64.b64decode(field[2:-1] if field.startswith(b"b'") else field, validate=True)  # Python 3's repr
    except binascii.Error as error:
        raise ValueError(f"{name} is not whole base64") from error
    if not rows or not content or len(content) % (4 * rows):
        raise ValueError(f"{name} has {len(content)} bytes, which is not {rows} rows of float32")
    return np.frombuffer(content, "<f4").reshape(rows, -1)


def from_npz(member: archives.Member, length: int | None) -> ImageRegions:
    try:
        with member.open() as file, _npz(file) as arrays:
            names = {key: [name for name in known if name in arrays] for key, known in _NPZ_NAMES.items()}
            if missing := [key for key, found in names.items() if not found]:
                raise ValueError(f"it has no {' or '.join(_NPZ_NAMES[missing[0]])}")
            sizes = {entry.filename.removesuffix(".npy"): entry.file_size for entry in arrays.zip.infolist()}
            if large := [found[0] for found in names.values() if sizes.get(found[0], 0) > MOST_BYTES]:
                raise PastLimitError(too_large(f'the array "{large[0]}"'))
            features, boxes, width, height = (np.asarray(arrays[found[0]], np.float32) for found in names.values())
    except paths.FileSystemError:
        raise
    except TfcountError as error:
        raise ImageError(str(error)) from error
    return _checked(features, boxes, float(width.item()), float(height.item()), length)


@contextlib.contextmanager
def _npz(file: IO[bytes]) -> Iterator[Any]:
    if not zipfile.is_zipfile(file):
        raise ValueError("not a whole .npz file")
    file.seek(0)
    with np.load(file, allow_pickle=False) as arrays:
        yield arrays


def _checked(features: np.ndarray, boxes: np.ndarray, width: float, height: float, length: int | None) -> ImageRegions:
    if features.ndim != 2 or not features.size or boxes.shape != (len(features), 4):
        raise ValueError(f"features of shape {features.shape} do not go with boxes of shape {boxes.shape}")
    _check_number(len(boxes))
    if length not in (None, features.shape[1]):
        raise ValueError(f"its features have length {features.shape[1]}, and the others {length}")
    if not (np.all(np.abs(features) <= np.finfo(np.float16).max) and np.isfinite(boxes).all()):
        raise ValueError("a value is not finite, or too large for float16")
    if not (1 <= width < 1e7 and 1 <= height < 1e7):
        raise ValueError(f"the image's size is {width:g} by {height:g}")
    frame = np.array([width, height] * 2, np.float32)
    if np.any(boxes[:, 2:] < boxes[:, :2]):
        raise ValueError("a box ends before it starts: boxes must be x0, y0, x1, y1")
    if boxes.max() <= _MOST_IN_FRACTIONS < frame.min():
        raise ValueError("the boxes must be in pixels, and these are in 0-1")
    if np.any(boxes[:, :2] > frame[:2]) or np.any(boxes[:, 2:] < 0):
        raise ValueError(f"a box lies outside the image, of {width:g} by {height:g} pixels")
    return ImageRegions(features.astype(np.float16), np.clip(boxes / frame, 0, 1), (round(width), round(height)))


def _check_number(boxes: int) -> None:
    if boxes > _MOST_BOXES:
        raise PastLimitError(f"it has {boxes:,} regions, and the limit is {_MOST_BOXES:,}")


def too_large(what: str) -> str:
    return f"{what} is larger than the limit of {MOST_BYTES / 2**20:g} MiB for one image"
