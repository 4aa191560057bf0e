"""Makes the labels for docs/guides/fine-tune.md, in which a group of COCO's classes stands for a user's own objects.

    python tools/group_labels.py INSTANCES.json SUPERCATEGORY PHOTOGRAPHS NAME

Writes the counts to NAME.csv, and the same objects' boxes to NAME.json. The photographs are those with the lowest ids,
three with such an object to one without. The boxes are the work of COCO's annotators (Lin et al. 2014, CC BY 4.0).
"""

import collections
import csv
import json
import sys
from pathlib import Path

from tfcount.counting.box_questions import question_about


def main(instances: str, group: str, photographs: str, name: str) -> None:
    source = json.loads(Path(instances).read_bytes())
    members = {category["id"] for category in source["categories"] if category.get("supercategory") == group}
    if not members:
        sys.exit(f'{instances}: no category has the supercategory "{group}".')
    objects = collections.defaultdict(list)
    for annotation in source["annotations"]:
        if annotation["category_id"] in members:
            objects[annotation["image_id"]].append({**annotation, "category_id": 1})
    # A crowd box has no count.
    usable = [image for image in source["images"] if not any(a.get("iscrowd") for a in objects[image["id"]])]
    usable.sort(key=lambda image: image["id"])
    empty = [image for image in usable if not objects[image["id"]]][: int(photographs) // 4]
    images = [image for image in usable if objects[image["id"]]][: int(photographs) - len(empty)] + empty

    with open(f"{name}.csv", "w", newline="", encoding="utf-8") as file:
        rows = [(image["file_name"], question_about(group), len(objects[image["id"]])) for image in images]
        csv.writer(file).writerows([("image", "question", "count"), *rows])
    boxes = {
        "info": {"description": f"COCO's boxes (Lin et al. 2014, CC BY 4.0), with every {group} as one class"},
        "images": images,
        "annotations": [annotation for image in images for annotation in objects[image["id"]]],
        "categories": [{"id": 1, "name": group}],
    }
    Path(f"{name}.json").write_text(json.dumps(boxes), encoding="utf-8")
    print(f"{name}.csv, {name}.json: {len(boxes['annotations'])} objects in {len(images)} photographs.")


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) == 5 else __doc__)
