"""Turns a class's labelled photographs into the tiles that a matcher's lesson is tuned on. Lengths are in pixels."""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from scipy import spatial

from tfcount.counting.tile_source import TileSource
from tfcount.counting.tiled.matching import exemplars
from tfcount.counting.tiled.matching import grid as grids
from tfcount.counting.tiled.matching.exemplars import Exemplars
from tfcount.counting.tiled.matching.matcher import Matcher
from tfcount.counting.tiled.matching.passes import Passes
from tfcount.counting.tiled.tile_stages import TileStages
from tfcount.counting.tiled.views import Marks
from tfcount.formats.examples import Question
from tfcount.images.photograph import Photograph

_MOST_TILES, _MOST_PIXELS_KEPT = 500, 2**20
_SCALES = (1.0, 0.75)  # Of a tile's span, so that a lesson holds for somewhat larger objects
_LEAST_VISIBLE, _SEEDS = 0.35, 4


@dataclasses.dataclass
class LessonPhotograph:
    """A photograph, and the `boxes` of its objects once they are known."""

    path: Path
    size: tuple[int, ...]
    question: Question
    stages: TileStages
    boxes: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros((0, 4)))
    encoded: dict[Any, Any] = dataclasses.field(default_factory=dict)

    @property
    def side(self) -> float:
        return float(np.sqrt(np.prod(self.size)))

    def tiles(self) -> TileSource:
        """A small photograph's tiles are kept. A large one's would fill the memory."""
        encoded = self.encoded if np.prod(self.size) <= _MOST_PIXELS_KEPT and len(self.encoded) < 40 else {}
        return TileSource(self.size, functools.cache(lambda: Photograph.read(self.path)), encoded=encoded)

    def passes(self, matcher: Matcher, tiles: TileSource) -> Passes:
        photograph = self.stages.photograph(tiles)
        nothing = (tf.zeros((0, 4)), tf.zeros(0), tf.zeros((0, 2)))
        return matcher.passes(photograph, Marks(*nothing, photograph, tf.constant(True), photograph.size, tf.zeros(2)))

    def locate(self, matcher: Matcher) -> None:
        """A point gets the size of the model's own boxes. For a count alone, the likeliest matches stand in."""
        question, scale = self.question, np.tile(self.size, 2)
        if question.boxes is not None or not question.count:
            self.boxes = np.reshape(question.boxes or (), (-1, 4)) * scale
            return
        tiles = self.tiles()
        found = self.stages.answer(None, question.text, tiles=tiles).boxes * scale
        if question.points:
            points = np.array(question.points) * self.size
            apart = np.median(spatial.KDTree(points).query(points, 2)[0][:, 1]) if len(points) > 1 else self.side / 8
            side = min(np.median(sides(found)), 1.5 * apart) if len(found) else 0.7 * apart
            self.boxes = np.clip(np.hstack([points - max(side, 4) / 2, points + max(side, 4) / 2]), 0, scale)
        elif len(found):
            seeds = tf.constant(found[:_SEEDS], tf.float32)
            matches = self.passes(matcher, tiles).from_seeds(seeds, seeds, tf.zeros(len(seeds)))
            self.boxes = matches.boxes.numpy()[np.argsort(-matches.margins.numpy())[: question.count]]

    @property
    def is_located(self) -> bool:
        return len(self.boxes) >= 0.8 * self.question.count


@dataclasses.dataclass(frozen=True)
class LabelledTile:
    photograph: int
    features: np.ndarray
    pixels: np.ndarray
    boxes: np.ndarray  # In 0-1 of the tile
    side: float  # The lesson's, likewise
    whole_objects: Exemplars | None


def sides(boxes: np.ndarray) -> np.ndarray:
    return np.asarray(np.sqrt(np.maximum(np.prod(boxes[:, 2:] - boxes[:, :2], axis=1), 1)))


def cut(photographs: Sequence[LessonPhotograph], share: float, matcher: Matcher) -> list[LabelledTile]:
    """`share` is the lesson's side. Each photograph has an equal part of the tiles, drawn from its own."""
    tiles, random, most = [], np.random.default_rng(0), max(_MOST_TILES // len(photographs) // len(_SCALES), 1)
    for number, own in enumerate(photographs):
        photograph, side = own.stages.photograph(own.tiles()), share * own.side
        for factor in _SCALES if own.is_located else ():
            span = max(round(int(grids.span_for(side, photograph.size, matcher.rule)) * factor), 1)
            for window in random.permutation(grids.over(photograph.size, span, matcher.rule).windows.numpy())[:most]:
                tile = photograph.tile(tf.constant(window), tf.constant(span))
                clipped = np.clip(own.boxes, np.tile(window[:2], 2), np.tile(window[2:], 2))
                shown = np.prod(clipped[:, 2:] - clipped[:, :2], axis=1) / sides(own.boxes) ** 2
                boxes = ((clipped - np.tile(window[:2], 2)) / span).astype(np.float32)
                whole = boxes[(shown > 0.95) & np.all((boxes > 0.005) & (boxes < 0.995), axis=1)][None, :_SEEDS]
                pooled = exemplars.pool(tile, whole, np.ones(whole.shape[:2], np.float32)) if whole.size else None
                features, pixels = (np.asarray(tile[name][0], np.float16) for name in ("features", "pixels"))
                tiles.append(LabelledTile(number, features, pixels, boxes[shown > _LEAST_VISIBLE], side / span, pooled))
    return tiles
