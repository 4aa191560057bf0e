"""Writes one table of all that the shipped counter learns from COCO's photographs.

Usage: python tools/coco_questions.py IMAGES CHOSEN.txt INSTANCES.json QUESTIONS.jsonl PHRASES.jsonl > TABLE.jsonl

It has people's questions, and these, with their boxes: each class and some absent ones, as `prepare boxes` asks them;
referring phrases; and questions about colours and relations. The last are labelled by the rules below, from the pixels
and from how the boxes lie. They are only asked where a rule decides every object.
"""

import collections
import json
import random
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from tfcount.counting.data import box_questions
from tfcount.formats import coco_classes
from tfcount.formats.boxes.box_classes import question_about
from tfcount.formats.photographs import Photographs
from tfcount.measures.box_matching import ious
from tfcount.text import coco_words, whole_question

Boxes = dict[str, np.ndarray]  # Each class's, in 0-1
Label = tuple[str, np.ndarray]  # A question and its boxes


def names(text: str) -> list[str]:
    return [name.replace("_", " ") for name in text.split()]


SOLID = names("car truck bus umbrella suitcase cup bowl frisbee backpack couch vase train teddy_bear apple kite boat")
ANIMALS = names("cat dog horse sheep cow elephant bear zebra giraffe")
NEVER_ON_ANIMALS = names("blue green purple pink")
INDOORS = names("couch bed tv laptop oven sink refrigerator")
HUES = {"red": (345, 12), "orange": (15, 36), "yellow": (42, 66), "green": (75, 165), "blue": (190, 250)}
HUES |= {"purple": (262, 305), "pink": (312, 342)}
# Two classes, how people say that the first has to do with the second, and how its box then lies
RELATIONS = [
    ("person", "tie", "wearing ties|with a tie|have a tie", "holds"),
    ("person", "backpack", "wearing backpacks|with a backpack|carrying a backpack", "holds"),
    ("person", "handbag", "carrying a handbag|with handbags|holding a purse", "holds"),
    ("person", "baseball glove", "wearing a baseball glove|with gloves|wearing gloves", "holds"),
    ("person", "cell phone", "holding a phone|using cell phones|with a phone", "holds"),
    ("person", "remote", "holding remotes|with a remote", "holds"),
    ("person", "wine glass", "holding a wine glass", "holds"),
    ("person", "tennis racket", "holding rackets|with a tennis racket", "touches"),
    ("person", "baseball bat", "holding a bat|with baseball bats", "touches"),
    ("person", "horse", "riding horses|on a horse", "is over"),
    ("person", "bicycle", "riding bikes|on a bicycle", "is over"),
    ("person", "motorcycle", "riding a motorcycle|on motorcycles", "is over"),
    ("person", "skateboard", "on skateboards|riding a skateboard", "is over"),
    ("person", "skis", "on skis|wearing skis", "is over"),
    *(("person", seat, f"on the {seat}|sitting on a {seat}", "is in") for seat in ("couch", "bed", "boat")),
    *(
        (pet, seat, f"on the {seat}|lying on the {seat}", "is in")
        for pet in ("cat", "dog")
        for seat in ("couch", "bed")
    ),
    *((thing, "dining table", "on the table|on a table", "is in") for thing in ("cup", "bowl", "bottle", "pizza")),
    *((fruit, "bowl", "in the bowl|in a bowl", "is in") for fruit in ("apple", "orange", "banana")),
]


def colour_shares(pixels: np.ndarray, box: np.ndarray, part: tuple[float, ...]) -> dict[str, float]:
    """Returns the share of each colour in that part of a box. `pixels` are HSV."""
    corners = (np.tile(box[:2], 2) + np.multiply(part, np.tile(box[2:] - box[:2], 2))) * np.tile(pixels.shape[1::-1], 2)
    x0, y0, x1, y1 = corners.astype(int)
    hue, saturation, value = (pixels[y0 : y1 + 1, x0 : x1 + 1].reshape(-1, 3) * (360 / 255, 1 / 255, 1 / 255)).T
    masks = {"white": (saturation < 0.14) & (value > 0.72), "black": value < 0.17}
    for name, (low, high) in HUES.items():
        is_vivid = (saturation > (0.6 if name in ("red", "orange") else 0.33)) & (
            value > (0.7 if name == "orange" else 0.3)
        )
        masks[name] = ((hue - low) % 360 <= (high - low) % 360) & is_vivid
    return {name: float(mask.mean()) for name, mask in masks.items()}


def about_colours(pixels: np.ndarray, boxes: Boxes, draw: random.Random) -> Iterator[Label]:
    some, none = [], []
    for name, own in boxes.items():
        plural, is_person = coco_words.plural(name), name == "person"
        if name in ANIMALS:
            none += [(f"{colour} {plural}", own[:0]) for colour in NEVER_ON_ANIMALS * 3]
        if name not in SOLID and not is_person:
            continue
        shares = [
            colour_shares(pixels, box, (0.3, 0.25, 0.7, 0.5) if is_person else (0.2, 0.2, 0.8, 0.8)) for box in own
        ]
        for colour in shares[0]:
            share = np.array([one[colour] for one in shares])
            has_it = share > (0.55 if is_person or colour in ("white", "black") else 0.3)
            if np.all(has_it | (share < (0.12 if has_it.any() else 0.03))):
                worn = draw.choice([f"wearing {colour} shirts", f"in {colour}", f"wearing {colour}"])
                text = f"{plural} {worn}" if is_person else f"{colour} {plural}"
                (some if has_it.any() else none).append((text, own[has_it]))
    yield from draw.sample(some, min(2, len(some)))
    if none and draw.random() < 0.5:
        yield draw.choice(none)


def lie_so(own: np.ndarray, others: np.ndarray, way: str) -> np.ndarray | None:
    """Says which objects lie to one of the others in that way, or returns None if that is unclear."""
    shared = np.minimum(own[:, None, 2:], others[:, 2:]) - np.maximum(own[:, None, :2], others[:, :2])
    shared = np.maximum(shared, 0).prod(axis=-1)
    if way == "is in":
        inside = (shared / (own[:, 2:] - own[:, :2]).prod(axis=-1)[:, None]).max(axis=1)
        return inside > 0.7 if np.all((inside > 0.7) | (inside < 0.05)) else None
    held = shared / (others[:, 2:] - others[:, :2]).prod(axis=-1)
    is_linked = held > (0.6 if way == "holds" else 0.05)
    if way == "is over":
        offsets = (own[:, None, :2] + own[:, None, 2:] - others[:, :2] - others[:, 2:]) / 2
        if np.any(
            is_linked & ((offsets[..., 1] > 0) | (np.abs(offsets[..., 0]) > 0.4 * (others[:, 2] - others[:, 0])))
        ):
            return None
    return is_linked.any(axis=1) if np.all(is_linked.sum(axis=0) == 1) else None


def about_relations(boxes: Boxes, draw: random.Random) -> Iterator[Label]:
    some, none = [], []
    for name, other, phrasings, way in (relation for relation in RELATIONS if relation[0] in boxes):
        lying = lie_so(boxes[name], boxes[other], way) if other in boxes else np.zeros(len(boxes[name]), bool)
        if lying is not None:
            (some if lying.any() else none).append((name, draw.choice(phrasings.split("|")), lying))
    if "person" in boxes and any(name in boxes for name in INDOORS):
        unworn = draw.choice(["wearing helmets", "wearing masks", "with a helmet", "wearing life jackets"])
        none += [("person", unworn, np.zeros(len(boxes["person"]), bool))] * 3
    for name, phrase, lying in [
        *draw.sample(some, min(2, len(some))),
        *draw.sample(none, bool(none) * (draw.random() < 0.35)),
    ]:
        is_denied = draw.random() < 0.25
        yield (
            f"{coco_words.plural(name)} that {'are not' if is_denied else 'are'} {phrase}",
            boxes[name][lying != is_denied],
        )


def from_phrases(rows: list[dict], boxes: dict[str, Boxes]) -> Iterator[tuple[str, Label]]:
    """Keeps a phrase that is read whole, and names its box's class. Places in the picture need no learning."""
    rows = [row for row in rows if boxes.get(row["image"])]
    texts = ["the " + row["phrase"].removeprefix("a ").removeprefix("an ").removeprefix("the ") for row in rows]
    readings = whole_question.parse_all(texts)["reading"]
    for row, text, reading in zip(rows, texts, readings, strict=True):
        fits = {name: ious([row["box"]], own).max() for name, own in boxes[row["image"]].items()}
        name = max(fits, key=fits.__getitem__)
        if fits[name] < 0.8 or len(fields := reading.split("|")) != 8 or fields[3] or "u" in fields[4]:
            continue
        if any(side in row["phrase"].split() for side in names("left right middle top bottom second center")):
            continue
        if (
            name == "person"
            and fields[2]
            and not fields[5]
            and fields[1] in names("shirt jacket hat coat dress helmet")
        ):
            yield row["image"], (f"the person in a {fields[0]}", np.array([row["box"]]))
        elif coco_words.classes_by_name().get(fields[1]) == name and "s" in fields[4]:
            yield row["image"], (text, np.array([row["box"]]))


def main(images: str, chosen: str, instances: str, questions: str, phrases: str) -> None:
    wanted, rows = set(Path(chosen).read_text().split()), []
    asked, referring = (
        [json.loads(line) for line in Path(path).read_text().splitlines()] for path in (questions, phrases)
    )
    rows += [{key: row[key] for key in ("image", "question", "count")} for row in asked if row["image"] in wanted]
    by_class = {question_about(name): name for name in coco_classes.NAMES}
    boxes, labels = collections.defaultdict(dict), []
    for question in box_questions.read_instances(Path(instances), 3, 0, None, Photographs(Path(images)))[0]:
        if question.image in wanted:
            labels.append((question.image, (question.text, np.reshape(question.boxes, (-1, 4)))))
            if question.count:
                boxes[question.image][by_class[question.text]] = np.array(question.boxes)
    draw = random.Random(0)
    for image, own in boxes.items():
        pixels = np.asarray(Image.open(Path(images, image)).convert("RGB").convert("HSV"))
        made = [*about_colours(pixels, own, draw), *about_relations(own, draw)]
        labels += [(image, (f"How many {text}?", found)) for text, found in made]
    labels += from_phrases(referring, boxes)
    rows += [
        {"image": image, "question": text, "true_boxes": found.round(4).tolist()} for image, (text, found) in labels
    ]
    print(*map(json.dumps, rows), sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
