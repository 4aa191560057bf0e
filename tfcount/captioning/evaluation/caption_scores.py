"""Scores captions against references, from any model. Does not import TensorFlow."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from tfcount.errors import TfcountError
from tfcount.formats.examples import Captioned, RegionCaption
from tfcount.measures import caption_measures, chair
from tfcount.measures.meteor import meteor
from tfcount.text import ptb

WHY_NO_CIDER = (
    "CIDEr needs two or more images. It weights each phrase by how rare it is among all the images' references, and "
    "with one image every weight is 0."
)

_log = logging.getLogger(__name__)


def score(pairs: Sequence[tuple[str, Sequence[str]]], with_meteor: bool = False) -> dict[str, Any]:
    """Takes each image's caption and references, as written. A figure that cannot be had is None, with a message."""
    candidates = [ptb.tokenize(caption) for caption, _ in pairs]
    references = [[ptb.tokenize(reference) for reference in group] for _, group in pairs]
    number = len(pairs)
    scores: dict[str, Any] = {
        "images": number,
        **{f"bleu_{order}": value for order, value in enumerate(caption_measures.bleu(candidates, references), 1)},
        "rouge_l": sum(map(caption_measures.rouge_l, candidates, references)) / number,
        "cider": sum(caption_measures.cider(candidates, references)) / number if number > 1 else None,
        "meteor": None,
        "mean_words": sum(map(len, candidates)) / number,
    }
    if number == 1:
        _log.warning("%s", WHY_NO_CIDER)
    if with_meteor:
        try:
            scores["meteor"] = meteor(candidates, references)
        except TfcountError as error:
            _log.info("%s", error)
    return scores


def against_objects(
    written: Sequence[tuple[Captioned, str]], objects: Mapping[str, Sequence[RegionCaption]]
) -> dict[str, Any]:
    """Returns CHAIR over the images that have labelled `objects`, or nothing if none has."""
    known = [(text, i.captions, [own.text for own in objects[i.image]]) for i, text in written if i.image in objects]
    return {**chair.chair(known), "images_with_boxes": len(known)} if known else {}


def cider_of_each(pairs: Sequence[tuple[str, Sequence[str]]]) -> list[float]:
    references = [[ptb.tokenize(reference) for reference in group] for _, group in pairs]
    return caption_measures.cider([ptb.tokenize(caption) for caption, _ in pairs], references)
