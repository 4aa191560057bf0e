"""Random flips and crops, of an image and of the boxes on it."""

import dataclasses

import numpy as np


@dataclasses.dataclass(frozen=True)
class View:
    """The part of an image that starts at `corner` and has `extent`, both `(x, y)` in 0-1, perhaps mirrored."""

    is_mirrored: bool = False
    corner: tuple[float, float] = (0.0, 0.0)
    extent: tuple[float, float] = (1.0, 1.0)

    @classmethod
    def draw(cls, random: np.random.Generator, flip: bool, crop: float) -> "View":
        """Mirrors half of the time if `flip`, and cuts up to the share `crop` from the width and from the height."""
        mirror, cut_x, cut_y, x, y = random.random(5)
        cut_x, cut_y = crop * cut_x, crop * cut_y
        return cls(bool(flip and mirror < 0.5), (x * cut_x, y * cut_y), (1 - cut_x, 1 - cut_y))

    def of_pixels(self, pixels: np.ndarray) -> np.ndarray:
        size = np.array(pixels.shape[1::-1])
        left, top = np.floor(size * self.corner).astype(int)
        right, bottom = np.ceil(size * np.add(self.corner, self.extent)).astype(int)
        return pixels[top:bottom, left:right][:, :: -1 if self.is_mirrored else 1]

    def of_boxes(self, boxes: np.ndarray) -> np.ndarray:
        """Boxes `(N, 4)` in 0-1. One that falls outside the view is left without area."""
        x0, y0, x1, y1 = np.clip((boxes - self.corner * 2) / (self.extent * 2), 0, 1).T
        return np.stack([1 - x1, y0, 1 - x0, y1] if self.is_mirrored else [x0, y0, x1, y1], axis=-1).astype(np.float32)
