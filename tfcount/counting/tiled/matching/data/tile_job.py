"""What `prepare` writes for a matcher. A record is a scene of one or two tiles, side by side."""

import collections
import functools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from PIL import Image

from tfcount.backbones import hardware
from tfcount.backbones.batches import BatchedEncoder
from tfcount.configuration.schema import COUNTING
from tfcount.counting.data import question_records, scene_numbers
from tfcount.counting.tiled.matching.config import MatcherConfig
from tfcount.counting.tiled.matching.data import crops
from tfcount.counting.tiled.matching.data.drawn_scenes import DrawnScene
from tfcount.counting.tiled.matching.tile_encoder import TileEncoder
from tfcount.errors import ImageError, TfcountError, UsageError
from tfcount.formats.examples import ImageRegions, Question
from tfcount.images.decode import read_image
from tfcount.records import record_folder
from tfcount.records.request import PrepareRequest
from tfcount.records.sources import ImageFolder
from tfcount.training.hold_out import MADE_FROM

CROPS, DRAWN = "crops", "drawn"
_MOST_THAT_MATTER = 12  # A photograph with more objects is not drawn more often.


class TileJob:
    """A `shards.Job`, and its own source. Without `--augment`, it cuts one scene for each photograph."""

    task = COUNTING

    def __init__(self, questions: Sequence[Question], request: PrepareRequest, config: MatcherConfig) -> None:
        if not request.images:
            raise UsageError("a matcher's tiles are cut from photographs. Give --images.")
        self.config = config.computing_in(hardware.precision_for(config))
        self.path, self._backbone_dir = request.images, request.backbone_dir
        self.features = self.config.patch_features() | record_folder.noting(self.config.wanted_precision)
        self.notes, self._photographs = dict[str, str](), ImageFolder(request.images, read_image)
        self._questions = collections.defaultdict[str, list[Question]](list)
        boxed = [own for own in questions if own.boxes or (own.marks and len(own.marks[0]) == 4)]
        if not boxed:
            raise TfcountError(f"{request.labels}: a matcher learns from boxes, and these labels have none.")
        for question in boxed:
            self._questions[question.image].append(question)
        numbers = {CROPS: len(self._questions)}
        numbers = scene_numbers.parse(request.augment, (CROPS, DRAWN)) if request.augment else numbers
        random, self._scenes = np.random.default_rng(config.seed), dict[str, tuple[str, int, Question]]()
        for kind, number in numbers.items():
            for at, focus in enumerate(_draw(boxed, number, random)):
                self._scenes[f"{focus.image}{MADE_FROM}{kind}-{at}"] = kind, int(random.integers(2**62)), focus
        self.num_labels = dict.fromkeys(self._scenes, 1)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_encoder", "_read")}

    @property
    def source(self) -> "TileJob":
        return self

    def order(self, images: Iterable[str]) -> list[str]:
        return sorted(images)

    def version(self, image: str) -> object:
        return self._photographs.version(self._scenes[image][2].image)

    def inputs(self, image: str) -> list[Any]:
        _, seed, focus = self._scenes[image]
        return [seed, focus.text, *((own.text, own.boxes, own.marks) for own in self._questions[focus.image])]

    def __call__(self, image: str) -> list[crops.Tile]:
        (kind, seed, focus), side = self._scenes[image], self.config.image_size
        photograph, random = self._read(focus.image), np.random.default_rng(seed)
        if kind == DRAWN:
            scene = DrawnScene(side, random, functools.partial(_texture, photograph, random))
            return [scene.tile(is_first=True), scene.tile(is_first=False)]
        questions = [own.located(photograph.size) for own in self._questions[focus.image]]
        return crops.cut(photograph, focus.located(photograph.size), questions, side, random)

    def serialize(self, image: str) -> bytes:
        return serialize(image, self(image), self._encoder)

    @functools.cached_property
    def _read(self) -> Any:
        return functools.lru_cache(1)(lambda image: Image.fromarray(self._photographs(image)))

    @functools.cached_property
    def _encoder(self) -> BatchedEncoder:
        layer, precision = TileEncoder(self.config, self._backbone_dir), self.config.wanted_precision
        return BatchedEncoder(lambda tiles: layer(tiles, xla=True, precision=precision), self.config.image_size)


def serialize(name: str, tiles: Sequence[crops.Tile], encoder: BatchedEncoder) -> bytes:
    """Each class is a question, with boxes in 0-1 of the row of tiles."""
    side, questions = tiles[0].picture.width, []
    for text in tiles[0].boxes:
        boxes = np.concatenate([tile.boxes[text] / side + (at, 0, at, 0) for at, tile in enumerate(tiles)])
        boxes /= (len(tiles), 1) * 2
        questions += [Question(name, text, len(boxes), boxes=tuple(map(tuple, boxes)))] if len(boxes) else []
    if not questions:
        raise ImageError(f"{name}: its tiles show no whole object.")
    features = np.concatenate(encoder.each([np.asarray(tile.picture) for tile in tiles]))
    return question_records.serialize(ImageRegions(features, size=(side * len(tiles), side)), questions)


def _draw(questions: Sequence[Question], number: int, random: np.random.Generator) -> list[Question]:
    """Favours rare classes, and photographs with several objects. None comes twice before most have come once."""
    weights = np.array([min(question.count, _MOST_THAT_MATTER) ** 2.0 for question in questions])
    _, classes = np.unique([question.text for question in questions], return_inverse=True)
    weights /= np.bincount(classes, weights)[classes] ** 0.7
    size = max(len(questions) * 3 // 4, 1)
    rounds = [random.choice(len(weights), size, False, weights / weights.sum()) for _ in range(-(-number // size))]
    return [questions[at] for own in rounds for at in own][:number]


def _texture(photograph: Image.Image, random: np.random.Generator, side: int) -> np.ndarray:
    extent = min(photograph.size) * random.uniform(0.12, 0.6)
    corner = random.random(2) * (np.array(photograph.size) - extent)
    return np.asarray(photograph.resize((side, side), Image.Resampling.BILINEAR, (*corner, *(corner + extent)))) / 255
