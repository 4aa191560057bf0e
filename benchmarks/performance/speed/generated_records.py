"""Record folders of random features and words, with lengths like those of VQA's questions and COCO's captions."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from tfcount.captioning import caption_records
from tfcount.configuration.schema import Config
from tfcount.counting.data import question_records
from tfcount.formats.examples import Captioned, ImageRegions, Question
from tfcount.records import writer
from tfcount.records.record_folder import RecordFolder
from tfcount.records.sources import ImageFolder

IMAGES = 400


class _AnyImage(ImageFolder):
    def version(self, image: str) -> object:
        return 1


@dataclasses.dataclass
class _Job:
    task: str
    features: dict[str, Any]
    serialize: Callable[[str], bytes]
    num_labels: dict[str, int]
    source = _AnyImage(Path(), str)
    notes: dict[str, str] = dataclasses.field(default_factory=dict)

    def inputs(self, image: str) -> list[Any]:
        return [image]


def _write(output: Path, config: Config, features: dict[str, Any], serialize: Any, labels: int) -> RecordFolder:
    return writer.write_records(
        _Job(config.task, features, serialize, dict.fromkeys(map(str, range(IMAGES)), labels)), [], output
    )


def _texts(random: np.random.Generator, vocabulary_size: int, least: int, mean: float) -> Callable[[], str]:
    """Goes round the vocabulary, so that every word occurs."""
    words = (f"w{word}" for _ in iter(int, 1) for word in random.permutation(vocabulary_size))
    return lambda: " ".join(next(words) for _ in range(least + random.poisson(mean - least)))


def proposals(output: Path, config: Config, width: int, vocabulary_size: int) -> RecordFolder:
    random = np.random.default_rng(0)
    text = _texts(random, vocabulary_size, least=1, mean=4.5)

    def serialize(image: str) -> bytes:
        corners = random.uniform(0, 0.6, (config.num_regions, 2))
        boxes = np.hstack([corners, corners + random.uniform(0.1, 0.4, corners.shape)])
        features = np.maximum(random.normal(size=(config.num_regions, width)), 0)
        questions = [Question(image, f"How many {text()}?", int(random.poisson(2.5))) for _ in range(5)]
        return question_records.serialize(ImageRegions(features, boxes), questions)

    return _write(output, config, {"regions": "files", "width": width}, serialize, labels=5)


def patches(output: Path, config: Config) -> RecordFolder:
    random, shape = np.random.default_rng(0), ((config.image_size // 32) ** 2, 768)

    def serialize(image: str) -> bytes:
        question = Question(image, "How many dogs?", int(random.poisson(2.5)))
        return question_records.serialize(ImageRegions(random.standard_normal(shape, "f")), [question])

    return _write(output, config, config.patch_features(), serialize, labels=1)


def captions(output: Path, config: Config, shapes: dict[str, tuple[int, ...]], vocabulary_size: int) -> RecordFolder:
    random = np.random.default_rng(0)
    text = _texts(random, vocabulary_size, least=6, mean=10.5)

    def serialize(image: str) -> bytes:
        views = {name: random.standard_normal((1 + config.flip, *shape), "f") for name, shape in shapes.items()}
        captioned = Captioned(image, tuple(text() for _ in range(5)))
        record = caption_records.CaptionRecord(captioned, bytes(40_000), (500, 375), views, np.zeros((0, 4)))
        return caption_records.serialize(record)

    return _write(output, config, {**config.features(), "mirrored": config.flip}, serialize, labels=5)
