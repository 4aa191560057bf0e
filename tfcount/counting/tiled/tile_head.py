"""What a `TiledCounter` needs of its head. docs/design.md says how to add one."""

from typing import Any, ClassVar, Generic, TypeVar

import keras
import numpy as np
import tensorflow as tf

from tfcount.backbones import owlvit
from tfcount.backbones.detector import Detector, Patches
from tfcount.counting.tiled import zeros
from tfcount.counting.tiled.config import TiledConfig
from tfcount.counting.tiled.queries import Query
from tfcount.counting.top_regions import at_most, gather_rows
from tfcount.formats.examples import Question
from tfcount.io.weights import named_weights
from tfcount.measures import box_matching
from tfcount.types import Detections, Labels, Tensor

WHOLE_IMAGE = (0.0, 0.0, 1.0, 1.0)

_Config = TypeVar("_Config", bound=TiledConfig)


class TileHead(keras.layers.Layer, Generic[_Config]):
    """Detects, in one tile, the objects that a query asks for. It knows nothing of how tiles are cut or merged.

    A head implements `call`, `decode` and `compute_loss`, and has built its weights when its constructor returns.
    """

    takes_batches: ClassVar[bool] = False  # Whether `window` may also be `(B, 1, 4)`, for several tiles at once

    def __init__(self, config: _Config, backbone: Detector, name: str = "head") -> None:
        super().__init__(autocast=False, name=name)
        self.config = config

    def call(self, regions: Any, query: Query, window: Tensor, training: bool = False) -> Any:
        """`regions` are those of `select`, with their `features`. `window` is the tile, in 0-1 of the photograph.

        In `train`, the query has only its first prompt, and no `other`. What needs more belongs in `select`.
        """
        raise NotImplementedError

    def decode(self, outputs: Any, window: Tensor) -> Detections:
        """Turns what `call` gave into a batch of `Detections`, with every key that is from a head."""
        raise NotImplementedError

    def compute_loss(self, outputs: Any, labels: Labels, query: Query) -> dict[str, Tensor]:
        """Returns each example's "loss" and any parts of it, `(B,)`. The `labels` have `objects`."""
        raise NotImplementedError

    # What a head may also change

    def describe(self, patches: Patches) -> Any:
        """Adds what is the same for every query. It is frozen, as is `select`."""
        return patches

    def select(self, patches: Any, query: Query, number: Tensor) -> Any:
        """Returns a dict with the `indices` and the `boxes` of a tile's regions. Training caches it."""
        logits, indices = tf.math.top_k(owlvit.class_logits(patches, query["noun"])[..., 0], number)
        return {"indices": indices, "boxes": gather_rows(patches["boxes"], indices), "logits": logits}

    def subject_regions(self, patches: Any, queries: Tensor) -> Any:
        """Returns what `LoadedCounter.regions` gives for a question."""
        return patches

    def match(self, boxes: np.ndarray, question: Question) -> np.ndarray:
        """Returns the index of the labelled object that each of the regions `(N, 4)` shows, or -1."""
        return box_matching.objects_shown(boxes, question.boxes, question.points)

    def set_up(self, backbone: Detector) -> None:
        """Computes a new model's frozen weights."""

    def calibrate(self, outputs: Any, counts: np.ndarray) -> dict[str, float]:
        """Fits its confidence to what `call` gave for dev questions with these counts, and returns any figures."""
        return {}

    def trained_layer(self) -> keras.layers.Layer:
        return self

    def stored_weights(self) -> dict[str, keras.Variable]:
        return named_weights(self)

    # What callers use

    def regions(self, patches: Any, query: Query, number: int) -> Any:
        regions = self.select(patches, query, at_most(number, patches))
        return {**regions, "features": gather_rows(patches["features"], regions["indices"])}

    def answer(self, outputs: Any) -> Detections:
        """Is `decode` for photographs that are counted whole."""
        return zeros.believed(self.decode(outputs, tf.constant(WHOLE_IMAGE)), self.config.least_zero)

    def detect(self, patches: Any, query: Query, window: Tensor) -> Detections:
        return self.decode(self(self.regions(patches, query, self.config.view_regions), query, window), window)
