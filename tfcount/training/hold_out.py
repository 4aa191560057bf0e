"""Sets some images aside for dev, when the user gives no dev set."""

import zlib

import numpy as np

from tfcount.errors import TfcountError


def lot(image: str) -> float:
    """A number in 0-1 from the name alone, so that an image falls on the same side in every record folder."""
    return zlib.crc32(image.encode()) / 2**32


def is_dev(lots: np.ndarray, share: float, least: int = 1) -> np.ndarray:
    """Which examples are dev, given their images' lots. At least `least` images are, and at least one is not."""
    images = np.unique(lots)
    if len(images) <= least:
        raise TfcountError("There are too few images to set some aside for dev. Add images, or give --dev.")
    return np.asarray(lots < images[np.clip(round(share * len(images)), least, len(images) - 1)])
