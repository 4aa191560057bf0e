"""Writes COCO's caption result files, and scores anybody's. It does not import TensorFlow."""

import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tfcount.captioning.evaluation import caption_scores
from tfcount.errors import TfcountError
from tfcount.formats import captions, labelled_objects
from tfcount.formats.examples import Captioned
from tfcount.formats.image_names import Finder
from tfcount.io import storage

_log = logging.getLogger(__name__)


def write(path: Path, written: Iterable[tuple[Captioned, str]]) -> None:
    """An image without an id goes by its name."""
    rows = [{"image_id": i.image if i.image_id is None else i.image_id, "caption": caption} for i, caption in written]
    storage.write_json(path, rows)


def score(predictions: Path, references: Path, annotations: Path | None = None) -> dict[str, Any]:
    """Like coco-caption, it scores the images that have a prediction, and weights n-grams by their references."""
    predicted = captions.read_entries(predictions, ids_as_names=True)  # First, since it may hold no captions at all
    images, _ = captions.by_image(captions.read_entries(references, ids_as_names=True))
    by_name = {image.image: image for image in images}
    finder, pairs = Finder(by_name, {image.image: image.image_id for image in images}), {}
    for entry in predicted:
        if len(found := finder.by_spelling(entry.image)) != 1:
            cause = "several images with that name" if found else "no captions for it"
            raise TfcountError(f"{entry.where}: the image is {entry.image}, and {references} has {cause}.")
        if found[0] in pairs:
            raise TfcountError(f"{entry.where}: a second caption for {entry.image}. Give one for each image.")
        pairs[found[0]] = entry.caption, by_name[found[0]].captions
    if not pairs:
        raise TfcountError(f"{predictions}: the file has no captions.")
    if len(pairs) < len(images):
        _log.warning(
            "Scored only %d of the %d images in %s. The rest have no prediction.", len(pairs), len(images), references
        )
    objects = labelled_objects.of_images(annotations, pairs) if annotations else {}
    scores = caption_scores.score(list(pairs.values()), with_meteor=True)
    scores |= caption_scores.against_objects([(by_name[name], pair[0]) for name, pair in pairs.items()], objects)
    return {"predictions": str(predictions), "references": str(references), **scores}
