"""What `prepare questions` and `prepare boxes` write: each image's questions, with its OWL-ViT features."""

import collections
import dataclasses
import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tfcount._types import Tensor
from tfcount.backbones import hub, owlvit
from tfcount.backbones.checkpoint import Checkpoint
from tfcount.configuration import COUNTING, Config
from tfcount.data import question_records
from tfcount.data.examples import Question
from tfcount.data.records import RecordFolder
from tfcount.data.sources import EarlierRecords, ImageFolder, Source
from tfcount.images.decode import read_image
from tfcount.images.resize import resize


class QuestionJob:
    """A `prepare.Job`, whose `source` gives an image's features."""

    task = COUNTING

    def __init__(self, questions: Sequence[Question], source: Source[np.ndarray], config: Config) -> None:
        self.source, self.features = source, question_records.features_of(config)
        self._questions = collections.defaultdict(list)
        for question in questions:
            self._questions[question.image].append(question)
        self.num_labels = {image: len(group) for image, group in self._questions.items()}

    def inputs(self, image: str) -> list[Any]:
        return [dataclasses.astuple(question) for question in self._questions[image]]

    def serialize(self, image: str) -> bytes:
        return question_records.serialize(self.source(image), self._questions[image])


def computed_features(images: Path, config: Config, backbone_dir: Path | None = None) -> Source[np.ndarray]:
    """Runs the backbone over a folder of photographs."""

    @functools.cache
    def tower() -> Callable[[Tensor], Tensor]:
        folder = hub.fetch(config.backbone, config.backbone_revision, owlvit.FILES, backbone_dir)
        layer = owlvit.ImageTower(Checkpoint(folder), config.image_size)
        return tf.function(lambda pixels: layer(pixels[None])[0], jit_compile=True)

    def features(path: Path) -> np.ndarray:
        pixels = resize(read_image(path), config.image_size)
        return np.asarray(tower()(pixels))

    return ImageFolder(images, features)


def stored_features(records: Path, config: Config) -> Source[np.ndarray]:
    """Reuses the features in a record folder."""
    folder = RecordFolder.open(records, COUNTING)
    folder.check_features(question_records.features_of(config))
    return EarlierRecords(folder, lambda serialized: question_records.parse(serialized).features)
