"""What `prepare --augment` writes: made scenes, in place of the photographs that they are made from."""

import dataclasses
import functools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from tfcount.configuration.schema import COUNTING
from tfcount.counting.data import question_records
from tfcount.counting.data.region_sources import PatchMaker
from tfcount.counting.data.scenes import painting, planning
from tfcount.errors import ImageError
from tfcount.formats.examples import ImageRegions, Question
from tfcount.images.decode import read_image
from tfcount.images.photograph import Photograph
from tfcount.records.sources import ImageFolder


class SceneJob:
    """A `shards.Job`, and its own source. `skipped` has the error of each photograph that could not be read."""

    task = COUNTING

    def __init__(self, questions: Sequence[Question], numbers: dict[str, int], folder: Path, maker: PatchMaker[Any]):
        self._photographs, self._maker, self.path = ImageFolder(folder, read_image), maker, folder
        self.features, self.notes, self.skipped = maker.description(), dict[str, str](), list[str]()
        size_of = functools.cache(lambda image: self._photographs(image).shape[1::-1])
        while True:  # Only the photographs that are drawn are read, so a bad one shows late.
            try:
                self._scenes = planning.plan(planning.Planner(questions, size_of, maker.config.seed), numbers)
                break
            except ImageError as error:
                self.skipped.append(str(error))
                usable = {image for image in {q.image for q in questions} if self._can_read(image, size_of)}
                questions = [q for q in questions if q.image in usable and q.fits(size_of(q.image))]
        self.num_labels = {name: len(scene.questions) for name, scene in self._scenes.items()}

    @property
    def source(self) -> "SceneJob":
        return self

    def __call__(self, image: str) -> ImageRegions:
        photograph = functools.cache(lambda name: Image.fromarray(self._photographs(name)))
        painted = painting.paint(self._scenes[image], self._maker.config.image_size, photograph)
        return self._maker.from_photograph(Photograph(painted))

    def order(self, images: Iterable[str]) -> list[str]:
        return sorted(images)

    def version(self, image: str) -> object:
        return [image, *map(self._photographs.version, sorted({paste.image for paste in self._scenes[image].pastes}))]

    def inputs(self, image: str) -> list[Any]:
        return [dataclasses.astuple(self._scenes[image])]

    def serialize(self, image: str) -> bytes:
        return question_records.serialize(self(image), self._scenes[image].questions)

    @staticmethod
    def _can_read(image: str, size_of: Any) -> bool:
        try:
            return bool(np.all(size_of(image)))
        except ImageError:
            return False
