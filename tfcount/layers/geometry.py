"""Box geometry. Boxes are `[x0, y0, x1, y1]` along the last axis."""

from keras import ops

from tfcount.types import Tensor

_TINY_AREA = 1e-9


def sizes(boxes: Tensor) -> Tensor:
    """Width and height, never negative."""
    return ops.maximum(boxes[..., 2:] - boxes[..., :2], 0.0)


def areas(boxes: Tensor) -> Tensor:
    extent = sizes(boxes)
    return extent[..., 0] * extent[..., 1]


def log_areas(boxes: Tensor) -> Tensor:
    """Finite even for a box without area."""
    return ops.log(areas(boxes) + 1e-4)


def overlaps(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Compares `(..., N, 4)` boxes with `(..., M, 4)`.

    Returns:
        Three `(..., N, M)` tensors: the IoU, the share of the first box that the second covers, and the share of the
        second that the first covers. All are 0 for a box without area.
    """
    first, second = first[..., :, None, :], second[..., None, :, :]

    def shared(axis: int) -> Tensor:  # Broadcasting over a last axis of 2 would take several times as long.
        end = ops.minimum(first[..., axis + 2], second[..., axis + 2])
        return ops.maximum(end - ops.maximum(first[..., axis], second[..., axis]), 0.0)

    intersection, first_area, second_area = shared(0) * shared(1), areas(first), areas(second)
    return (
        intersection / ops.maximum(first_area + second_area - intersection, _TINY_AREA),
        intersection / ops.maximum(first_area, _TINY_AREA),
        intersection / ops.maximum(second_area, _TINY_AREA),
    )
