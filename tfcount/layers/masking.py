"""Padding, as the layers over regions treat it."""

from keras import ops

from tfcount.types import Tensor


def mask_or_all(region_mask: Tensor | None, regions: Tensor) -> Tensor:
    """The mask as booleans, `(B, N)`. Without one, every row of `regions (B, N, D)` is real."""
    if region_mask is None:
        return ops.ones(ops.shape(regions)[:2], "bool")
    return ops.cast(region_mask, "bool")


def zero_padding(values: Tensor, mask: Tensor) -> Tensor:
    """Zeroes the vectors that `mask` leaves out. Selecting, unlike multiplying, also clears NaN."""
    return ops.where(mask[..., None], values, ops.zeros_like(values))
