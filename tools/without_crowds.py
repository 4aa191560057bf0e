"""Keeps the photographs of a COCO file whose labels are whole.

COCO's annotators stopped at about 13 objects of a class, and drew the rest as a crowd. In a copy without those crowd
boxes, such a photograph would teach a counter to stop there too.

Usage: python tools/without_crowds.py INSTANCES.json [CLASS...] > UNCROWDED.json

With classes, only their boxes are kept. `--augment=copies` needs those that can still be told when cut out.
"""

import collections
import json
import sys
from pathlib import Path

MOST = 11


def main(instances: str, *classes: str) -> None:
    labels = json.loads(Path(instances).read_bytes())
    counts = collections.Counter((box["image_id"], box["category_id"]) for box in labels["annotations"])
    crowded = {image for (image, _), count in counts.items() if count > MOST}
    labels["images"] = [image for image in labels["images"] if image["id"] not in crowded]
    labels["annotations"] = [box for box in labels["annotations"] if box["image_id"] not in crowded]
    if classes:
        kept = {category["id"] for category in labels["categories"] if category["name"].replace(" ", "_") in classes}
        labels["annotations"] = [box for box in labels["annotations"] if box["category_id"] in kept]
        shown = {box["image_id"] for box in labels["annotations"]}
        labels["images"] = [image for image in labels["images"] if image["id"] in shown]
    json.dump(labels, sys.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
