"""The captioner's figures that `tfcount evaluate` does not give.

python -m benchmarks.accuracy.captioner_figures captions PREDICTIONS REFERENCES
python -m benchmarks.accuracy.captioner_figures boxes CAPTIONS.jsonl INSTANCES
python -m benchmarks.accuracy.captioner_figures things CAPTIONS.jsonl NAMES.jsonl
"""

import collections
import json
import sys
from pathlib import Path

import numpy as np

from tfcount.formats import captions as caption_files
from tfcount.measures import box_matching
from tfcount.measures.caption_measures import cider
from tfcount.text import coco_words
from tfcount.text.ptb import tokenize

COLOURS = {"black", "blue", "brown", "green", "orange", "pink", "purple", "red", "white", "yellow"}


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


def boxes(rows_file: str, instances: str) -> None:
    """How often a noun's box meets a box of its class at IoU 0.5. The rows are the `--output` of `tfcount caption`."""
    dataset, labelled = json.loads(Path(instances).read_bytes()), collections.defaultdict(list)
    names = {category["id"]: category["name"] for category in dataset["categories"]}
    images = {image["file_name"]: image for image in dataset["images"]}
    for annotation in dataset["annotations"]:
        x, y, width, height = annotation["bbox"]
        labelled[annotation["image_id"], names[annotation["category_id"]]].append([x, y, x + width, y + height])
    hits = []
    for row in map(json.loads, Path(rows_file).read_text("utf-8").splitlines()):
        image = images[Path(row["image"]).name]
        for mention in coco_words.mentions([word["word"] for word in row["words"]]):
            word, true = row["words"][mention.end - 1], labelled[image["id"], mention.thing]
            ours = ([word["box"]], word.get("boxes") or [word["box"]], [[0, 0, image["width"], image["height"]]])
            hits.append([bool(true), *(bool(true) and box_matching.matches(own[:1], true) > 0 for own in ours)])
    table = np.array(hits)
    for name, group in (("All nouns", table), ("Those whose class is labelled", table[table[:, 0]])):
        shares = "The word's box {:.1%}, the counter's first where it has one {:.1%}, the whole image {:.1%}"
        print(f"{name}: {len(group)}. {shares.format(*group.mean(axis=0)[1:])}")


def things(rows_file: str, names_file: str) -> None:
    """How often a caption names the main thing. A row of NAMES has an `image`, and the `names` that count as right."""
    names, rows = (list(map(json.loads, Path(own).read_text("utf-8").splitlines())) for own in (names_file, rows_file))
    right = {Path(row["image"]).name: [f" {own} " for own in row["names"]] for row in names}
    is_named = np.array([any(own in f" {row['caption']} " for own in right[Path(row["image"]).name]) for row in rows])
    is_unsure = np.array([row.get("unsure", False) for row in rows])
    shares = (np.mean(own) for own in (is_named, is_unsure, ~is_named & ~is_unsure))
    print("Of {}: named {:.1%}, unsure {:.1%}, neither {:.1%}".format(len(rows), *shares))


if __name__ == "__main__":
    {"captions": captions, "boxes": boxes, "things": things}[sys.argv[1]](*sys.argv[2:])
