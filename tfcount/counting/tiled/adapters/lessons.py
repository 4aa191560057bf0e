"""The adapters of a `TiledCounter`: which lesson answers a question, and what it detects in a tile."""

from collections.abc import Sequence
from typing import Annotated, Any, NotRequired, TypedDict, cast

import keras
import msgspec
import numpy as np
import tensorflow as tf

from tfcount.backbones.detector import Detector, Patches
from tfcount.counting.tiled import queries, tiling, totals
from tfcount.counting.tiled.adapters import residuals
from tfcount.counting.tiled.config import TiledConfig
from tfcount.counting.tiled.evidence_v1 import region_features
from tfcount.counting.tiled.evidence_v1.head import EvidenceHead
from tfcount.counting.tiled.evidence_v1.network import RULED_OUT, log_odds_of_both
from tfcount.counting.tiled.queries import Query
from tfcount.counting.tiled.tile_head import WHOLE_IMAGE
from tfcount.io.weights import named_weights
from tfcount.text import qualifiers, whole_question
from tfcount.text.patterns import replace, tidy
from tfcount.types import Detections, Tensor

_UNTESTED = 0.45  # What is left of the confidence outside what a lesson was tested on. The answer then says "about".


class Lesson(TypedDict):
    """What is stored of a lesson besides its weights."""

    question: str  # It answers those that today's parser reads as the same.
    key: NotRequired[str]  # A lesson from before format 6 also answers those for which `keys` gives this.
    subject: str
    units: Annotated[int, msgspec.Meta(ge=1)]
    zoom: Annotated[int, msgspec.Meta(ge=1, le=TiledConfig.MOST_ZOOM)]
    deviation: Annotated[float, msgspec.Meta(gt=0)]  # Scales the standard deviation of a tile's count
    least_likeness: float  # A photograph whose `scene` has a lower cosine to the lesson's is out of its domain.


class _AdaptedQuery(Query):
    lesson: Tensor  # int32, or -1
    is_narrowed: Tensor  # bool: the question has qualifiers that the lesson's had not.
    is_cut: Tensor  # bool: the whole photograph is not one of the tiles that count.


def keys(kinds: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the lessons that could answer each kind's reading: one for all that it asks, and one for its noun.

    What was taught with unread words, as in "tomatoes that are ripe", must not answer for the noun alone.
    """
    read = whole_question.fields(kinds)
    meant = qualifiers.NEGATES_COLOUR + qualifiers.NEGATES_CONDITION + whole_question.HAS_UNREAD_WORDS
    noun, condition = map(_loosely, (read.noun, read.condition))
    return tf.strings.join([noun, read.colours, condition, replace(read.flags, f"[^{meant}]", "")], "|"), noun + "|||"


def _loosely(words: Tensor) -> Tensor:
    """A class's name need not be English that has a singular: "type 1s", "hard-hats", "larvae"."""
    return tidy(replace(replace(" " + words + " ", "-| (?:a|an|the) (.)", r" \1"), "s |(a)e ", r"\1 "))


def scene(whole: Patches) -> Tensor:
    """Returns a photograph's mean class embedding, at unit length."""
    return tf.math.l2_normalize(tf.reduce_mean(whole["embeddings"], axis=(0, 1)))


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
        keys: For each lesson, the two values of `keys` that it answers to.
    """

    def __init__(self, lessons: Sequence[Lesson], config: TiledConfig, backbone: Detector) -> None:
        super().__init__(name="adapters")
        self._lessons = msgspec.json.encode(lessons)  # Keras would wrap a list.
        widths = (backbone.feature_width, region_features.width(len(config.prompts)), lessons[0]["units"])
        self.residuals = residuals.Residuals(len(lessons), *widths, name="lessons")
        self.residuals.add_weight((len(lessons), backbone.query_width), "zeros", trainable=False, name="scenes")
        readings = whole_question.parse_all([lesson["question"] for lesson in lessons])["reading"]
        today = [key.decode() for key in keys(tf.constant(readings, tf.string))[0].numpy()]
        self.keys = np.array([(key, own.get("key", key)) for key, own in zip(today, lessons, strict=True)], object)
        self.trainable, self.built = False, True

    @property
    def lessons(self) -> list[Lesson]:
        return msgspec.json.decode(self._lessons, type=list[Lesson])

    def stored_weights(self) -> dict[str, keras.Variable]:
        return named_weights(self.residuals)

    def plan(self, kind: Tensor, whole: Patches, usual: totals.Plan) -> totals.Plan:
        is_exact, is_of_noun = (tf.reduce_any(tf.equal(self.keys, key), axis=1) for key in keys(kind))
        is_taught = tf.reduce_any(is_exact | is_of_noun)
        row = tf.argmax(2 * tf.cast(is_exact, tf.int32) + tf.cast(is_of_noun, tf.int32), output_type=tf.int32)
        likeness = tf.reduce_sum(scene(whole) * self.stored_weights()["lessons/scenes"].value[row])
        applies, own_zoom = is_taught & (likeness >= self._column("least_likeness")[row]), self._column("zoom")[row]
        zoom = tf.where(applies & (usual.zoom == tiling.AUTO), own_zoom, usual.zoom)
        added = {"lesson": tf.where(applies, row, -1), "is_narrowed": ~tf.reduce_any(is_exact), "is_cut": zoom > 1}
        trust = tf.where(is_taught & ~(applies & (zoom == own_zoom)), _UNTESTED, 1.0)
        return totals.Plan(cast(Query, {**usual.query, **added}), zoom, tf.where(applies, 0.0, usual.spread), trust)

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
