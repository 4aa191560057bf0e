"""Pictures of bright spots, which even a tiny random backbone can be taught to count."""

import json

import numpy as np
from PIL import Image

SIDE, CELLS = 192, 6


def write(folder, number, seed=0):
    """Returns each picture's spots, as boxes in pixels. `instances.json` calls them "spot"."""
    folder.mkdir(exist_ok=True)
    random, step, spots = np.random.default_rng(seed), SIDE // CELLS, {}
    for index in range(number):
        pixels = random.integers(30, 50, (SIDE, SIDE, 3), dtype=np.uint8)
        corners = step * np.array([divmod(at, CELLS) for at in random.permutation(CELLS**2)[: 1 + index % 5]])
        for x, y in corners:
            pixels[y : y + step, x : x + step] = (250, 220, 40)
        Image.fromarray(pixels).save(folder / f"{index}.png")
        spots[f"{index}.png"] = np.hstack([corners, corners + step]).tolist()
    instances = {
        "images": [{"id": at, "file_name": name, "width": SIDE, "height": SIDE} for at, name in enumerate(spots)],
        "annotations": [
            {"image_id": at, "category_id": 1, "bbox": [x, y, step, step]}
            for at, boxes in enumerate(spots.values())
            for x, y, _, _ in boxes
        ],
        "categories": [{"id": 1, "name": "spot"}],
    }
    (folder / "instances.json").write_text(json.dumps(instances))
    return spots
