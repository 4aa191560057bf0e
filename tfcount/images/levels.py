"""Takes pixels of more than 8 bits to 8. `export/graph_decode.py` has the same rule in TensorFlow ops."""

import numpy as np

from tfcount.errors import ImageError

WHITES = (255, 1023, 4095, 16383, 65535)  # Cameras put 10, 12 or 14 bits into 16.
OUTLYING = 0.001  # The share of values at each end that may be dead or hot pixels
NARROW = 0.25  # Values that span less of their range than this are stretched over all of it.
FLAT = 16  # But not those that span fewer levels than this, which show only noise.
_STRIP_ROWS = 256


def to_uint8(levels: np.ndarray) -> np.ndarray:
    """Scales by the narrowest usual range that holds the values, and stretches a narrow band of them."""
    if levels.dtype == np.uint8:
        return levels
    if not (white := _usual_white(levels)):
        spanned = f"{float(levels.min()):g} to {float(levels.max()):g}"
        raise ImageError(f"pixel values must lie in 0-1, 0-255 or 0-65535, but they span {spanned}.")
    return scaled(levels, *(_band(levels, white) if white > WHITES[0] else (0.0, white)))


def of_measurements(levels: np.ndarray) -> tuple[float, float]:
    """Returns black and the span to white, for values that may have any range, as heights and reflectances do."""
    if white := _usual_white(levels):
        return _band(levels, white)
    low, high = ends(levels)
    return (low, high - low) if high > low else (float(levels.min()), float(levels.max()) - float(levels.min()) or 1.0)


def scaled(levels: np.ndarray, black: float, span: float) -> np.ndarray:
    """Goes in strips, so that a large image is never all in floats."""
    result, precise = np.empty(levels.shape, np.uint8), np.result_type(levels.dtype, np.float32)
    for top in range(0, len(levels), _STRIP_ROWS):
        strip = levels[top : top + _STRIP_ROWS].astype(precise)
        result[top : top + _STRIP_ROWS] = np.rint(np.clip((strip - black) * (255 / span), 0, 255))
    return result


def _usual_white(levels: np.ndarray) -> float:
    """Returns 0 for values that fit no usual range."""
    lowest, highest, is_whole = float(levels.min()), float(levels.max()), levels.dtype.kind in "iu"
    slack = 0 if is_whole else 0.25  # Resizing in floating point overshoots.
    whites = WHITES if is_whole else (1, *WHITES)
    white = next((top for top in whites if highest <= top * (1 + slack) and lowest <= top), 0)
    return float(white if lowest >= -slack * white else 0)


def _band(levels: np.ndarray, white: float) -> tuple[float, float]:
    low, high = ends(levels)
    is_narrow = (FLAT if levels.dtype.kind in "iu" else 0) < high - low < NARROW * white
    return (low, high - low) if is_narrow else (0.0, white)


def ends(levels: np.ndarray) -> tuple[float, float]:
    low, high = map(float, np.quantile(levels, [OUTLYING, 1 - OUTLYING], method="inverted_cdf"))
    return low, high
