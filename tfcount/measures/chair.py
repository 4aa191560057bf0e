"""CHAIR (Rohrbach et al. 2018): how often captions name a COCO class that is not in the photograph."""

import collections
from collections.abc import Iterable, Sequence

from tfcount.text import coco_words, ptb
from tfcount.text.coco_words import Mention


def faults(caption: str, references: Sequence[str], labelled: Iterable[str]) -> tuple[list[Mention], list[Mention]]:
    """Returns the caption's absent things, and its wrong numbers: those that no reference and no label bears out.

    `labelled` has the class name of each labelled object.
    """
    counts = collections.Counter(coco_words.classes_by_name().get(name.lower()) for name in labelled)
    said = {(own.thing, own.number) for reference in references for own in _mentions(reference)}
    present, named = {*counts, *(thing for thing, _ in said)}, _mentions(caption)
    numbered = (own for own in named if own.number and own.thing in present and (own.thing, own.number) not in said)
    return [own for own in named if own.thing not in present], [n for n in numbered if n.number != counts[n.thing]]


def chair(images: Sequence[tuple[str, Sequence[str], Iterable[str]]]) -> dict[str, float]:
    """Takes the arguments of `faults` for each image. docs/reference/scores.md defines the three percentages."""
    absent, miscounted = zip(*(faults(*image) for image in images), strict=True)
    return {
        "chair_s": 100 * sum(map(bool, absent)) / len(images),
        "chair_i": 100 * sum(map(len, absent)) / max(sum(len(_mentions(image[0])) for image in images), 1),
        "wrong_numbers": 100 * sum(map(bool, miscounted)) / len(images),
    }


def _mentions(caption: str) -> list[Mention]:
    return coco_words.mentions(ptb.tokenize(caption))
