"""A counter's matcher, as one layer: what is stored of it, its head, and its backbones."""

import contextlib
import functools
from pathlib import Path
from typing import Any, TypedDict, cast

import keras
import msgspec
import tensorflow as tf

from tfcount.backbones.checkpoint import Untracked
from tfcount.configuration import loading
from tfcount.counting.tiled.matching import exemplars, search
from tfcount.counting.tiled.matching.config import MatcherConfig, MatchingRule
from tfcount.counting.tiled.matching.exemplars import Tiles
from tfcount.counting.tiled.matching.head import CentresHead
from tfcount.counting.tiled.matching.match_lessons import MatchLesson, MatchLessons
from tfcount.counting.tiled.matching.name_check import NameCheck
from tfcount.counting.tiled.matching.passes import Passes
from tfcount.counting.tiled.matching.tile_encoder import PATCH_PIXELS, TileEncoder
from tfcount.counting.tiled.views import Marks, Viewer
from tfcount.io.weights import named_weights
from tfcount.text import whole_question
from tfcount.types import Tensor


class StoredMatcher(TypedDict):
    config: dict[str, Any]
    rule: dict[str, float]
    backbone_width: int
    lessons: list[MatchLesson]
    grid: int  # The patches along a tile's side


class Matcher(keras.layers.Layer):
    """Its backbones are fetched and loaded late, since everyday questions do without them."""

    def __init__(self, stored: StoredMatcher, scene_width: int, backbone_dir: Path | None = None) -> None:
        super().__init__(autocast=False, name="matching")
        self._stored, self._backbone_dir, self._late = msgspec.json.encode(stored), backbone_dir, Untracked()
        self.config = cast(MatcherConfig, loading.from_stored(stored["config"], "matcher"))
        self.head = CentresHead(self.config, stored["backbone_width"])
        self.lessons = MatchLessons(stored["lessons"], self.head, scene_width) if stored["lessons"] else None
        self._picker = functools.cache(self._trace)
        self.trainable, self.built = False, True

    @staticmethod
    def new(config: MatcherConfig, backbone_dir: Path | None = None) -> StoredMatcher:
        tower = TileEncoder(config, backbone_dir).tower
        return {
            "config": config.to_dict(),
            "rule": MatchingRule()._asdict(),
            "backbone_width": tower.width,
            "grid": tower.grid,
            "lessons": [],
        }

    @property
    def stored(self) -> StoredMatcher:
        return msgspec.json.decode(self._stored)

    @functools.cached_property
    def rule(self) -> MatchingRule:
        return MatchingRule(**self.stored["rule"])

    @functools.cached_property
    def tile_specs(self) -> Any:
        grid, width, side = self.stored["grid"], self.head.width, self.stored["grid"] * PATCH_PIXELS
        return {"features": tf.TensorSpec((1, grid, grid, width)), "pixels": tf.TensorSpec((1, side, side, 3))}

    def stored_weights(self) -> dict[str, keras.Variable]:
        return named_weights(self.head) | (named_weights(self.lessons) if self.lessons else {})

    def encoder(self) -> TileEncoder:
        return self._loaded("encoder", TileEncoder)

    def name_check(self) -> NameCheck:
        return self._loaded("name_check", NameCheck)

    def encode_tiles(self, pixels: Tensor, xla: bool = False, precision: str = "float32") -> Tiles:
        return self.head.describe(self.encoder()(pixels, xla=xla, precision=precision))

    def name_code(self, kinds: Tensor) -> Tensor:
        """Takes one kind's reading, `(1,)`."""
        return self.name_check().name_code(whole_question.fields(kinds).noun[0])

    def passes(self, photograph: Viewer, marks: Marks, lesson: Tensor | None = None) -> Passes:
        """With a `lesson`'s row, the head has its weights."""
        pick = self._picker(False) if lesson is None else functools.partial(self._picker(True), lesson)
        return Passes(photograph, marks, self.rule, pick, self.tile_specs)

    def _trace(self, takes_lesson: bool) -> Any:
        def pick(*arguments: Any) -> search.Matches:
            *lesson, tiles, pooled = arguments
            pooled = tf.nest.map_structure(lambda own: tf.repeat(own, tf.shape(tiles["pixels"])[0], axis=0), pooled)
            with self.lessons.tuned(self.head, *lesson) if self.lessons and lesson else contextlib.nullcontext():
                _, picks = self.head(tiles, pooled, regions=self.config.max_count)
            is_full = tf.math.count_nonzero(picks["is_picked"], axis=1) >= round(0.95 * self.config.max_count)
            return search.Matches(picks["boxes"], picks["margins"], picks["is_picked"], is_full)

        batch = {name: tf.TensorSpec((None, *spec.shape[1:])) for name, spec in self.tile_specs.items()}
        specs = [*[tf.TensorSpec((), tf.int32)] * takes_lesson, batch, exemplars.specs(self.head.width)]
        return tf.function(pick, specs, autograph=False)

    def _loaded(self, name: str, make: Any) -> Any:
        if not hasattr(self._late, name):
            with tf.init_scope():
                setattr(self._late, name, make(self.config, self._backbone_dir))
        return getattr(self._late, name)
