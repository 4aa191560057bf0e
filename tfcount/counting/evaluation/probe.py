"""Asks a counter about each category that an image's labels have, for its grounding quality."""

import logging
from collections.abc import Collection
from pathlib import Path

import numpy as np

from tfcount.counting.stages import Stages
from tfcount.errors import QuestionError, TfcountError
from tfcount.formats import word_vectors
from tfcount.formats.boxes import reader
from tfcount.formats.boxes.box_classes import question_about
from tfcount.formats.image_names import Finder
from tfcount.formats.photographs import Photographs
from tfcount.measures.grounding_quality import GroundingQuality
from tfcount.text import question_words
from tfcount.types import Regions
from tfcount.wording import quantity

_log = logging.getLogger(__name__)


class Probe:
    """`annotations` holds boxes for some of `images`, which may be found in the folder `photographs`.

    Attributes:
        questions: What is asked about each category.
        vectors: Each category's word vector: the mean of its words'.
    """

    def __init__(
        self, annotations: Path, vectors_file: Path, images: Collection[str], photographs: Path | None = None
    ) -> None:
        labelled, flawed = reader.read_objects(annotations, Photographs(photographs, images))
        if flawed:
            _log.warning(
                "Grounding quality leaves out %s. The first: %s", quantity(len(flawed), "label"), flawed[0].detail
            )
        find = Finder(labelled)
        self._objects = {image: labelled[name] for image in images if (name := find(image))}
        if not (categories := sorted({thing.text for things in self._objects.values() for thing in things})):
            raise TfcountError(f"{annotations}: labels no object in the {quantity(len(images), 'scored image')}.")
        if len(self._objects) < len(images):
            _log.warning(
                "Grounding quality is of the %s that %s has.", quantity(len(self._objects), "image"), annotations
            )
        self.questions = {name: question_about(name) for name in categories}
        words = [text.decode().split() for text in question_words.split(categories).numpy()]
        known, self.vectors = word_vectors.read(vectors_file, {word for own in words for word in own}), {}
        for name, own in zip(categories, words, strict=True):
            if not np.any(found := [known[word] for word in own if word in known]):
                raise TfcountError(f"{vectors_file}: has no vector for {name!r}, a category of {annotations}.")
            self.vectors[name] = np.mean(found, axis=0)

    def ask(self, stages: Stages, described: Regions, image: str, quality: GroundingQuality) -> None:
        objects = self._objects.get(image, [])
        boxes, categories = [thing.box for thing in objects], [thing.text for thing in objects]
        for category in dict.fromkeys(categories):
            try:
                details = stages.answer(described, self.questions[category]).details
            except QuestionError:
                continue  # It counts nothing.
            quality.add(category, details["weights"], details["region_boxes"], boxes, categories)
