"""Lays many objects out as people do: in rows, strewn about, or in a heap."""

import math

import numpy as np

from tfcount.formats.examples import Box


def arrange(number: int, aspect: float, random: np.random.Generator) -> tuple[list[Box], bool]:
    """Returns the places in 0-1 of about `number` objects, back to front, and whether they may lie at any angle."""
    aspect = float(np.clip(aspect * random.uniform(0.7, 1.1), 0.25, 4))  # Squeezing a photograph narrows its objects.
    extent = random.uniform(0.6, 1, 2) if random.random() < 0.6 else np.ones(2)
    style = random.choice(["rows", "strewn", "heap"], p=[0.35, 0.25, 0.4])
    kept = random.uniform(0.35, 0.7) if style == "strewn" else 1.0
    across = max(1, round(math.sqrt(number / kept * extent[0] / extent[1] / aspect)))
    down = max(1, round(number / kept / across))
    cells = np.array(list(np.ndindex(across, down)), float) + 0.5
    if style != "rows":
        cells[:, 0] += (cells[:, 1] // 1 % 2 - 0.5) / 2
    jitter, fill = {"rows": (0.03, (0.65, 1.0)), "strewn": (0.17, (0.55, 0.9)), "heap": (0.13, (1.0, 1.35))}[style]
    centres = (cells + random.normal(0, jitter, cells.shape)) / (across, down)
    cell = extent / (across, down)
    size = np.array([aspect, 1]) * math.sqrt(cell.prod() / aspect)
    size = np.minimum(size, 1.15 * cell) * random.uniform(*fill)
    sizes = size * np.exp(random.normal(0, random.uniform(0, 0.14), (len(centres), 1)))
    is_kept = random.random(len(centres)) < kept
    if style == "heap" and random.random() < 0.4:  # In a bowl
        is_kept &= np.linalg.norm(centres - 0.5, axis=1) < 0.52
    if random.random() < 0.35:  # Seen from the side, the further ones are smaller.
        slant = random.uniform(0.1, 0.45)
        nearness = 1 + slant * (2 * centres[:, 1:] - 1)
        centres = np.hstack([0.5 + (centres[:, :1] - 0.5) * nearness, centres[:, 1:] * (nearness + 1 - slant) / 2])
        sizes *= nearness
    centres = centres * extent + random.random(2) * (1 - extent)
    is_kept &= np.all((centres > 0) & (centres < 1), axis=1)
    is_kept[np.linalg.norm(centres - 0.5, axis=1).argmin()] = True
    boxes = random.permutation(np.hstack([centres - sizes / 2, centres + sizes / 2])[is_kept])
    return [(x0, y0, x1, y1) for x0, y0, x1, y1 in boxes.tolist()], style != "rows" and random.random() < 0.6


def turned(place: Box, angle: float) -> Box:
    """Returns the box, within the scene, around the oval in `place` once it is turned by `angle` degrees."""
    centre, half = np.add(place[:2], place[2:]) / 2, np.subtract(place[2:], place[:2]) / 2
    reach = np.hypot(half * math.cos(math.radians(angle)), half[::-1] * math.sin(math.radians(angle)))
    x0, y0, x1, y1 = np.clip([*(centre - reach), *(centre + reach)], 0, 1).tolist()
    return x0, y0, x1, y1
