"""The adapters of a `TiledCounter`: which lesson answers a question, and what it detects in a tile."""

import math
from collections.abc import Sequence
from typing import Annotated, Any, NotRequired, TypedDict, cast

import keras
import msgspec
import tensorflow as tf

from tfcount.backbones.detector import Detector, Patches
from tfcount.counting.tiled import lesson_index, queries, tiling, totals
from tfcount.counting.tiled.adapters import residuals
from tfcount.counting.tiled.config import TiledConfig
from tfcount.counting.tiled.evidence_v1 import region_features
from tfcount.counting.tiled.evidence_v1.head import EvidenceHead
from tfcount.counting.tiled.evidence_v1.network import RULED_OUT, log_odds_of_both
from tfcount.counting.tiled.queries import Query
from tfcount.counting.tiled.tile_head import WHOLE_IMAGE
from tfcount.io.weights import named_weights
from tfcount.types import Detections, Tensor


class Lesson(TypedDict):
    """What is stored of a lesson besides its weights."""

    question: str  # It answers those that today's parser reads as the same.
    key: NotRequired[str]  # A lesson from before format 6 also answers those for which `lesson_index.keys` gives this.
    subject: str
    units: Annotated[int, msgspec.Meta(ge=1)]
    zoom: Annotated[int, msgspec.Meta(ge=1, le=TiledConfig.MOST_ZOOM)]
    deviation: Annotated[float, msgspec.Meta(gt=0)]  # Scales the standard deviation of a tile's count
    most: NotRequired[int]  # The highest count that it has seen. Before format 7, that was not kept.
    least_likeness: float  # A photograph whose `scene` has a lower cosine to the lesson's is out of its domain.


class _AdaptedQuery(Query):
    lesson: Tensor  # int32, or -1
    is_narrowed: Tensor  # bool: the question has qualifiers that the lesson's had not.
    is_cut: Tensor  # bool: the whole photograph is not one of the tiles that count.


def adapter_inputs(head: EvidenceHead, patches: Any, query: Query) -> tuple[residuals.AdapterInputs, Any]:
    """Returns all of a tile's patches, best for the noun first, for an adapter and as the head's regions."""
    regions = head.regions(patches, query, 2**30)
    picks = head(head.regions(patches, query, head.config.view_regions), query, tf.constant(WHOLE_IMAGE))
    presence = tf.gather(picks["presence"], tf.argsort(picks["indices"], axis=1), batch_dims=1)
    presence = tf.pad(presence, ((0, 0), (0, tf.shape(regions["indices"])[1] - tf.shape(presence)[1])))
    prior = tf.math.log(presence + 1e-7) - tf.math.log(1 - presence + 1e-6)
    return residuals.AdapterInputs(regions["features"], regions["evidence"], prior), regions


class Adapters(keras.layers.Layer):
    """Adds a residual to the head's logits for the classes that have a lesson. Other answers are the head's own.

    Attributes:
        keys: For each lesson, the two values of `lesson_index.keys` that it answers to.
    """

    def __init__(self, lessons: Sequence[Lesson], config: TiledConfig, backbone: Detector) -> None:
        super().__init__(name="adapters")
        self._lessons = msgspec.json.encode(lessons)  # Keras would wrap a list.
        widths = (backbone.feature_width, region_features.width(len(config.prompts)), lessons[0]["units"])
        self.residuals = residuals.Residuals(len(lessons), *widths, name="lessons")
        self.residuals.add_weight((len(lessons), backbone.query_width), "zeros", trainable=False, name="scenes")
        self.keys = lesson_index.keys_of(lessons)
        self.trainable, self.built = False, True

    @property
    def lessons(self) -> list[Lesson]:
        return msgspec.json.decode(self._lessons, type=list[Lesson])

    def stored_weights(self) -> dict[str, keras.Variable]:
        return named_weights(self.residuals)

    def plan(self, kind: Tensor, whole: Patches, usual: totals.Plan) -> totals.Plan:
        scenes = self.stored_weights()["lessons/scenes"].value
        row, is_taught, is_exact, applies = lesson_index.choose(
            kind, whole, self.keys, scenes, self._column("least_likeness")
        )
        own_zoom, most = (
            self._column("zoom")[row],
            tf.constant([float(own.get("most", math.inf)) for own in self.lessons]),
        )
        zoom = tf.where(applies & (usual.zoom == tiling.AUTO), own_zoom, usual.zoom)
        added = {"lesson": tf.where(applies, row, -1), "is_narrowed": ~is_exact, "is_cut": zoom > 1}
        trust = tf.where(is_taught & ~(applies & (zoom == own_zoom)), lesson_index.UNTESTED, 1.0)
        spread, most = tf.where(applies, 0.0, usual.spread), tf.where(applies, most[row], usual.most)
        return totals.Plan(cast(Query, {**usual.query, **added}), zoom, spread, trust, most)

    def detect(self, head: Any, patches: Patches, query: Any, window: Tensor) -> Detections:
        """`query` is from `plan`."""
        return tf.cond(
            query["lesson"] >= 0,
            lambda: self._adapted(head, patches, query, window),
            lambda: head.detect(patches, query, window),
        )

    def _adapted(self, head: EvidenceHead, patches: Patches, query: _AdaptedQuery, window: Tensor) -> Detections:
        inputs, regions = adapter_inputs(head, patches, query)
        logits = self.residuals(inputs, query["lesson"][None])[0]
        number = tf.minimum(head.config.view_regions, tf.shape(logits)[1])
        picks, chosen = residuals.order(logits, regions["boxes"], number)
        at = tf.gather(chosen, picks["indices"], batch_dims=1)
        presence = tf.scatter_nd(at[0, :, None], picks["presence"][0], tf.shape(logits)[1:])[None]
        passes = tf.gather(head.network.passes(regions, inputs.features, query, presence), at, batch_dims=1)
        margins = log_odds_of_both(picks["margins"], tf.where(query["is_narrowed"], passes, 0.0))
        counts = ~(query["is_cut"] & tf.reduce_all(window == WHOLE_IMAGE))
        is_placed = queries.are_placed(query, tiling.in_photograph(picks["boxes"], window))
        picks = residuals.with_margins(picks, tf.where(counts & is_placed, margins, RULED_OUT))
        return residuals.decode(picks, self._column("deviation")[query["lesson"]])

    def _column(self, name: str) -> Tensor:
        return tf.constant([dict(lesson)[name] for lesson in self.lessons])
