"""COCO's caption result files: writes ours, and scores anybody's. Does not import TensorFlow."""

import collections
import logging
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from tfcount.captioning.evaluation import caption_scores
from tfcount.errors import TfcountError
from tfcount.formats import captions
from tfcount.formats.examples import Captioned
from tfcount.io import storage

_log = logging.getLogger(__name__)


def write(path: Path, written: Iterable[tuple[Captioned, str]]) -> None:
    """An image without an id goes by its name."""
    rows = [{"image_id": i.image if i.image_id is None else i.image_id, "caption": caption} for i, caption in written]
    path.parent.mkdir(parents=True, exist_ok=True)
    storage.write_json(path, rows)


def score(predictions: Path, references: Path) -> dict[str, Any]:
    """Like coco-caption, scores the images that have a prediction, and weights n-grams by their references alone."""
    images, _ = captions.by_image(captions.read_entries(references, ids_as_names=True))
    find, pairs = _Finder(images), {}
    for entry in captions.read_entries(predictions, ids_as_names=True):
        if len(found := find(entry.image)) != 1:
            cause = "several images with that name" if found else "no captions for it"
            raise TfcountError(f"{entry.where}: the image is {entry.image}, and {references} has {cause}.")
        if found[0].image in pairs:
            raise TfcountError(f"{entry.where}: a second caption for {entry.image}. Give one for each image.")
        pairs[found[0].image] = entry.caption, found[0].captions
    if not pairs:
        raise TfcountError(f"{predictions}: the file has no captions.")
    if len(pairs) < len(images):
        _log.warning(
            "Scored only %d of the %d images in %s. The rest have no prediction.", len(pairs), len(images), references
        )
    scores = caption_scores.score(list(pairs.values()), with_meteor=True)
    return {"predictions": str(predictions), "references": str(references), **scores}


class _Finder:
    """Finds an image by its name or id, or else by its file name, with or without the extension."""

    def __init__(self, images: Sequence[Captioned]) -> None:
        self._exact, self._loose = (collections.defaultdict[str, list[Captioned]](list) for _ in range(2))
        for image in images:
            for key in {image.image, str(image.image_id)}:
                self._exact[key].append(image)
            for key in {PurePosixPath(image.image).name, PurePosixPath(image.image).stem}:
                self._loose[key].append(image)

    def __call__(self, name: str) -> list[Captioned]:
        parts = name.split("/")
        endings = ("/".join(parts[start:]) for start in range(len(parts)))
        return next((self._exact[key] for key in endings if key in self._exact), self._loose.get(parts[-1], []))
