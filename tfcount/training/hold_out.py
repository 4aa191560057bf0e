"""Sets some images aside for dev, when the user gives no dev set."""

import zlib
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from tfcount.errors import TfcountError

MADE_FROM = "#scene-"  # In the name of a made scene, it follows the name of a photograph.

_Example = TypeVar("_Example")


def split_hash(image: str) -> float:
    """Returns a number in 0-1 from the name alone, so that an image falls on the same side in every record folder."""
    return zlib.crc32(image.partition(MADE_FROM)[0].encode()) / 2**32


def split(
    examples: Sequence[_Example], hashes: Sequence[float], share: float, least: int = 1
) -> tuple[list[_Example], list[_Example]]:
    """Returns the train and the dev examples, given their images' split hashes. Dev gets at least `least` images."""
    images = np.unique(hashes)
    if len(images) <= least:
        raise TfcountError("There are too few images to set some aside for dev. Add images, or give --dev.")
    first_for_training = images[np.clip(round(share * len(images)), least, len(images) - 1)]
    pairs = list(zip(examples, hashes, strict=True))
    return [e for e, own in pairs if own >= first_for_training], [e for e, own in pairs if own < first_for_training]
