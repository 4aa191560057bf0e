"""Takes pixels of more than 8 bits to 8. `export/graph_decode.py` has the same rule in TensorFlow ops."""

import sys

import numpy as np
from PIL import Image, ImageFile

from tfcount.errors import ImageError

WHITES = (255, 1023, 4095, 16383, 65535)  # Cameras put 10, 12 or 14 bits into 16.
OUTLYING = 0.001  # The share of values at each end that may be dead or hot pixels
NARROW = 0.25  # Values that span less of their range than this are stretched over all of it.
FLAT = 16  # But not those that span fewer levels than this, which show only noise.


def to_uint8(levels: np.ndarray) -> np.ndarray:
    """Scales by the narrowest usual range that holds the values, and stretches a narrow band of them."""
    if levels.dtype == np.uint8:
        return levels
    lowest, highest = float(levels.min()), float(levels.max())
    is_whole = levels.dtype.kind in "iu"
    slack = 0 if is_whole else 0.25  # Resizing in floating point overshoots.
    whites = WHITES if is_whole else (1, *WHITES)
    white = next((top for top in whites if highest <= top * (1 + slack) and lowest <= top), None)
    if white is None or lowest < -slack * white:
        raise ImageError(f"pixel values must lie in 0-1, 0-255 or 0-65535, but they span {lowest:g} to {highest:g}.")
    start, span = 0.0, float(white)
    if white > WHITES[0]:
        low, high = map(float, np.quantile(levels, [OUTLYING, 1 - OUTLYING], method="inverted_cdf"))
        if (FLAT if is_whole else 0) < high - low < NARROW * white:
            start, span = low, high - low
    return np.rint(np.clip((levels.astype(np.float32) - start) * (255 / span), 0, 255)).astype(np.uint8)


def has_deep_colour(image: ImageFile.ImageFile) -> bool:
    """Says whether an image that is not yet loaded has colours of 16 bits, of which Pillow keeps the upper 8."""
    if image.format == "PPM" and image.tile[0].codec_name == "ppm" and image.tile[0].args == ("RGB", WHITES[-1]):
        image.tile = [image.tile[0]._replace(codec_name="raw", args="RGB;16B")]  # Its own decoder would round.
    return image.format in ("PNG", "PPM", "TIFF") and image.mode in ("RGB", "RGBA") and ";16" in _raw_mode(image)


def with_lower_bytes(image: ImageFile.ImageFile, again: ImageFile.ImageFile) -> Image.Image:
    """Returns such an image scaled by `to_uint8`. `again` is the same file, opened a second time.

    Told that the bytes are in the other order, Pillow keeps the lower 8 bits.
    """
    layout, _, order = _raw_mode(image).partition(";16")
    is_big = order == "B" or (order == "N" and sys.byteorder == "big")
    swapped = "RGBA" if layout == "LA" else f"{layout};16{'L' if is_big else 'B'}"  # It has no other order for LA.
    again.tile = [
        t._replace(args=swapped if isinstance(t.args, str) else (swapped, *(t.args or ())[1:])) for t in image.tile
    ]
    upper, lower = np.array(image), np.asarray(again)
    lower = lower[..., 1:2] if layout == "LA" else lower[..., :3]
    upper[..., :3] = to_uint8(upper[..., :3].astype(np.uint16) << 8 | lower)
    scaled = Image.fromarray(upper)
    scaled.info["exif"] = image.getexif().tobytes()
    return scaled


def _raw_mode(image: ImageFile.ImageFile) -> str:
    arguments = image.tile[0].args
    return str(arguments[0] if isinstance(arguments, tuple) else arguments)
