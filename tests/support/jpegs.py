"""JPEGs with known pixels, and a limit under which a small one counts as large."""

import io

import numpy as np
from PIL import ExifTags, Image

LEAST_SIDE = 20


def ramps(width, height, orientation=1, mode="RGB"):
    """As stored, red rises to the right and green downwards, so that a cut's colours tell where it is from."""
    x, y = np.meshgrid(np.linspace(0, 255, width), np.linspace(0, 255, height))
    image, exif, file = Image.fromarray(np.dstack([x, y, x * y / 255]).astype(np.uint8)), Image.Exif(), io.BytesIO()
    exif[ExifTags.Base.Orientation] = orientation
    image.convert(mode).save(file, "JPEG", quality=97, exif=exif)
    return file.getvalue()
