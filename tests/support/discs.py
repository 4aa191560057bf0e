"""Pictures of discs in two colours, which even a tiny matcher can be taught to count from examples."""

import json

import numpy as np
from PIL import Image, ImageDraw

COLOURS = {"red": (230, 40, 40), "white": (240, 240, 240), "blue": (60, 110, 255), "yellow": (240, 220, 40)}


def picture(numbers, seed, cells=(8, 6), step=36):
    """`numbers` says how many discs each colour has. Returns the image, and each colour's boxes."""
    random = np.random.default_rng(seed)
    image = Image.new("RGB", (cells[0] * step, cells[1] * step), tuple(random.integers(20, 70, 3)))
    places, boxes = iter(random.permutation(list(np.ndindex(*cells)))), {}
    for name, number in numbers.items():
        corners = [(next(places) + random.uniform(0.1, 0.3, 2)) * step for _ in range(number)]
        boxes[name] = [np.round([*corner, *(corner + 0.6 * step)]).tolist() for corner in corners]
        for box in boxes[name]:
            ImageDraw.Draw(image).ellipse(box, COLOURS[name])
    return image, boxes


def write(folder, number, colours=tuple(COLOURS)):
    """Returns the path of a COCO file, in the folder of its images."""
    folder.mkdir(exist_ok=True)
    instances = {"images": [], "annotations": []}
    instances["categories"] = [{"id": at, "name": f"{name} disc"} for at, name in enumerate(colours)]
    for index in range(number):
        random = np.random.default_rng(index)
        image, boxes = picture({name: random.integers(5, 16) for name in random.permutation(colours)[:2]}, index)
        image.save(folder / f"{index}.png")
        instances["images"].append({"id": index, "file_name": f"{index}.png", "width": 288, "height": 216})
        instances["annotations"] += [
            {"image_id": index, "category_id": colours.index(name), "bbox": [x0, y0, x1 - x0, y1 - y0]}
            for name, own in boxes.items()
            for x0, y0, x1, y1 in own
        ]
    (path := folder / "instances.json").write_text(json.dumps(instances))
    return path
