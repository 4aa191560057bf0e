"""Makes a picture of measurements: any number of bands, in any range, with gaps."""

import math

import numpy as np

from tfcount.images import levels

_SAMPLED = 10**6  # Pixels
_BLOCK = 3
_ONLY_NOISE = 0.45  # Means of blocks span a third of white noise's range, and nearly all of a picture's.


def shown(bands: np.ndarray, is_missing: np.ndarray) -> np.ndarray:
    """Takes `(height, width, bands)`, which it may change, to 8 bits in one band or three."""
    step = math.isqrt(is_missing.size // _SAMPLED) + 1
    if has_gaps := bool(is_missing.any()):  # A border then stands out no more than the ground does.
        known = bands[~is_missing]
        bands[is_missing] = np.median(known[:: len(known) // _SAMPLED + 1], axis=0)
    if bands.shape[-1] not in (1, 3):
        bands = np.einsum(
            "hwb,b->hw",
            bands,
            _band_weights(bands[:: bands.size // (4 * _SAMPLED) + 1]),
            dtype=np.float32,
            casting="unsafe",
        )[..., None]
    picture = bands if bands.dtype == np.uint8 else levels.scaled(bands, *_black_and_span(bands))
    if has_gaps and _are_islands(~is_missing[::step, ::step]):  # The gaps are the ground.
        picture[is_missing] = 0 if picture[is_missing][0].max() > 64 else 255
    return picture


def _band_weights(rows: np.ndarray) -> np.ndarray:
    """The objects may be in any band, bright in one and dark in another, so a mean could hide them.

    This is the first principal component of the bands over their noise, as in the minimum noise fraction.
    """
    values = rows.reshape(-1, rows.shape[-1]).astype(np.float64)
    noise = np.sqrt(np.mean(np.square(np.diff(values, axis=0, prepend=values[:1])), axis=0))
    if not noise.any():
        return np.full(len(noise), 1 / len(noise))
    scales = np.divide(1, noise, out=np.zeros_like(noise), where=noise > 0)
    weights = np.linalg.eigh(np.cov(values * scales, rowvar=False))[1][:, -1] * scales
    return np.asarray(weights * math.copysign(1, weights.sum()) / np.abs(weights).sum())


def _black_and_span(bands: np.ndarray) -> tuple[float, float]:
    """A few small objects may all be among the outlying values. What is left is then noise, and sets no range."""
    black, span = levels.of_measurements(bands)
    down, across = (side // _BLOCK for side in bands.shape[:2])
    if not down or not across:
        return black, span
    blocks = bands[: down * _BLOCK, : across * _BLOCK].reshape(down, _BLOCK, across, _BLOCK, -1)
    means = blocks.mean(axis=(1, 3), dtype=np.result_type(bands.dtype, np.float32))
    if np.ptp(levels.ends(means)) >= _ONLY_NOISE * np.ptp(levels.ends(bands)):
        return black, span
    low, high = min(black, float(means.min())), max(black + span, float(means.max()))
    return low, high - low


def _are_islands(is_known: np.ndarray) -> bool:
    from scipy import ndimage  # Slow to import

    sizes = np.bincount(ndimage.label(is_known)[0].ravel())[1:]
    return bool(is_known.mean() < 0.5 and 2 * sizes.max(initial=0) <= sizes.sum())
