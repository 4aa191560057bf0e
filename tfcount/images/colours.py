"""Colour histograms for each cell of a feature map. DINOv2 is trained to overlook colour, and captions name it."""

import numpy as np
from keras import ops

from tfcount.types import Tensor

_LEVELS = 4
CHANNELS = _LEVELS**3


def colour_map(pixels: Tensor, side: int) -> Tensor:
    """Square RGB `(B, size, size, 3)` in 0-255, to the square root of each cell's histogram, `(B, side, side, 64)`.

    A pixel is shared among the eight nearest points of a 4x4x4 lattice, so a small change moves little weight. The
    root gives every cell unit length, and a small patch of colour more say.
    """
    size = pixels.shape[1]
    levels = ops.cast(pixels, "float32")[..., None] * ((_LEVELS - 1) / 255)
    red, green, blue = ops.unstack(ops.relu(1 - ops.abs(levels - np.arange(_LEVELS, dtype="f"))), axis=-2)
    shares = red[..., :, None, None] * green[..., None, :, None] * blue[..., None, None, :]
    in_cell = np.eye(side, dtype="f")[np.arange(size) * side // size]
    mean = in_cell / in_cell.sum(axis=0)
    rows = ops.einsum("bhwc,hy->bywc", ops.reshape(shares, (-1, size, size, CHANNELS)), mean)
    return ops.sqrt(ops.einsum("bywc,wx->byxc", rows, mean))
