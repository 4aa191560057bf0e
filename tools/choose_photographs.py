"""Lists the photographs whose labels teach a counter most, for `prepare --split`, where there is no time for all.

Usage: python tools/choose_photographs.py NUMBER IMAGES INSTANCES.json QUESTIONS.jsonl PHRASES.jsonl > chosen.txt
"""

import collections
import json
import sys
from pathlib import Path

from PIL import Image

_PHRASE, _RARE_CLASS, _FULL_SIZE = 0.1, 150.0, 1.5  # What each is worth, beside a question
_THUMBNAIL = 320


def main(number: str, images: str, instances: str, questions: str, phrases: str) -> None:
    with open(instances) as file:
        labels = json.load(file)
    worth = collections.Counter[str]()
    for path, value in ((questions, 1.0), (phrases, _PHRASE)):
        with open(path) as file:
            for line in file:
                worth[json.loads(line)["image"]] += value
    names = {image["id"]: image["file_name"] for image in labels["images"]}
    shown = sorted({(box["image_id"], box["category_id"]) for box in labels["annotations"]})
    photographs_of = collections.Counter(category for _, category in shown)
    for image, category in shown:
        worth[names[image]] += _RARE_CLASS / photographs_of[category]
    for name in names.values():
        with Image.open(Path(images, name)) as photograph:
            worth[name] += _FULL_SIZE * (max(photograph.size) > _THUMBNAIL)
    print(*sorted(name for name, _ in worth.most_common(int(number))), sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
