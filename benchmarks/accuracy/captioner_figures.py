"""The captioner's figures that `tfcount evaluate` does not give.

python -m benchmarks.accuracy.captioner_figures captions PREDICTIONS REFERENCES
python -m benchmarks.accuracy.captioner_figures pointing INSTANCES IMAGES [MODEL]
"""

import collections
import json
import sys
from pathlib import Path

import numpy as np

import tfcount
from tfcount.formats import captions as caption_files
from tfcount.measures.caption_measures import cider
from tfcount.text.ptb import tokenize

# Words that name a COCO class
CLASSES = {
    **dict.fromkeys(("man", "woman", "boy", "girl", "child", "person", "people", "men", "women", "children"), "person"),
    **{word: word.removesuffix("s") for word in ("dog", "dogs", "horse", "bird", "car", "boat", "bench", "skateboard")},
    "bike": "bicycle",
    "bicycle": "bicycle",
    "motorcycle": "motorcycle",
    "surfboard": "surfboard",
}
COLOURS = {"black", "blue", "brown", "green", "orange", "pink", "purple", "red", "white", "yellow"}
SMALL = 0.25


def captions(predictions: str, references: str) -> None:
    """CIDEr with a bootstrap interval, CIDEr against other images' references, variety, and colours."""
    images = {i.image: i.captions for i in caption_files.by_image(caption_files.read_entries(Path(references)))[0]}
    rows = caption_files.read_entries(Path(predictions), ids_as_names=True)
    ours, theirs = [tokenize(row.caption) for row in rows], [list(map(tokenize, images[row.image])) for row in rows]
    scores, random = np.array(cider(ours, theirs)), np.random.default_rng(0)
    low, high = np.percentile(random.choice(scores, (2000, len(scores))).mean(axis=1), [2.5, 97.5])
    print(f"CIDEr {scores.mean():.3f}, 95% interval {low:.3f} to {high:.3f}")
    shift = len(rows) // 2  # Neighbours in a sorted list often come from one album.
    print(f"Against another image's references: {np.mean(cider(ours, theirs[shift:] + theirs[:shift])):.3f}")
    print(f"Distinct captions: {len(set(map(tuple, ours)))} of {len(ours)}. Words: {len({w for c in ours for w in c})}")
    pairs = zip(ours, theirs, strict=True)
    agree = [any(word in other for other in others) for words, others in pairs for word in words if word in COLOURS]
    print(f"Colour words: {len(agree)}, of which {np.mean(agree):.0%} are in a reference")


def pointing(instances: str, images: str, model: str = "captioner") -> None:
    """How often the centre of a noun's box lies on an object of that class, where the image has one."""
    dataset, boxes = json.loads(Path(instances).read_bytes()), collections.defaultdict(list)
    names = {category["id"]: category["name"] for category in dataset["categories"]}
    for annotation in dataset["annotations"]:
        boxes[annotation["image_id"], names[annotation["category_id"]]].append(annotation["bbox"])
    captioner, rows = tfcount.load(model), []
    for image in dataset["images"]:
        for word in captioner.caption(Path(images, image["file_name"])).words:
            covered = np.zeros((image["height"], image["width"]), bool)
            for x, y, width, height in boxes[image["id"], CLASSES.get(word.word)]:
                covered[round(y) : round(y + height), round(x) : round(x + width)] = True
            if covered.any():
                x, y = np.reshape(word.box, (2, 2)).mean(axis=0).astype(int)
                rows.append((covered[y, x], covered[image["height"] // 2, image["width"] // 2], covered.mean()))
    for name, group in (("All", rows), (f"Covering under {SMALL:.0%}", [row for row in rows if row[2] < SMALL])):
        print(
            "{}: {} nouns. The word's box {:.0%}, the image's centre {:.0%}, chance {:.0%}".format(
                name, len(group), *np.mean(group, 0)
            )
        )


if __name__ == "__main__":
    {"captions": captions, "pointing": pointing}[sys.argv[1]](*sys.argv[2:])
