"""The kind of counter that `learn` makes."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, TypedDict, cast

import keras
import msgspec
import tensorflow as tf

from tfcount.counting.by_view import evidence, queries, totals, zooming
from tfcount.counting.by_view.head import RULED_OUT, Order, log_odds_of_both
from tfcount.counting.by_view.lessons import head
from tfcount.counting.by_view.lessons.config import TaughtCounterConfig
from tfcount.counting.by_view.model import WHOLE_VIEW, ViewCounter
from tfcount.counting.by_view.queries import Query
from tfcount.counting.top_regions import Patches, gather_rows
from tfcount.io.weights import named_weights
from tfcount.text import qualifiers, whole_question
from tfcount.text.patterns import replace, tidy
from tfcount.types import Tensor

_DOUBTFUL = 0.45  # What is left of the confidence outside what a lesson was tested on. The answer then says "about".


class Lesson(TypedDict):
    """What is stored of a lesson besides its weights."""

    key: str  # What `keys` gives for its questions
    subject: str
    zoom: Annotated[int, msgspec.Meta(ge=1, le=TaughtCounterConfig.MOST_ZOOM)]
    deviation: Annotated[float, msgspec.Meta(gt=0)]  # `head.seen`'s
    least_likeness: float  # A photograph whose `scene` has a lower cosine to the lesson's is of another kind.


class _TaughtQuery(Query):
    lesson: Tensor  # int32, or -1
    is_narrowed: Tensor  # bool: the question has qualifiers that the lesson's had not.
    is_cut: Tensor  # bool: the whole photograph is not one of the views that count.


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
    words = replace(replace(" " + words + " ", "-| (?:a|an|the) (.)", r" \1"), "s |(a)e ", r"\1 ")
    return tidy(words)


def scene(whole: Patches) -> Tensor:
    """Sums up a photograph, as a vector of unit length."""
    return tf.math.l2_normalize(tf.reduce_mean(whole["embeddings"], axis=(0, 1)))


def clues(model: ViewCounter, patches: Patches, query: Query) -> tuple[head.Clues, evidence.ViewRegions]:
    """Returns all of a view's patches, best for the noun first."""
    regions = model.select(patches, query, model.num_patches)
    picks = model.pick_in(patches, query, WHOLE_VIEW)
    presence = tf.gather(picks["presence"], tf.argsort(picks["indices"], axis=1), batch_dims=1)
    presence = tf.pad(presence, ((0, 0), (0, tf.shape(regions["indices"])[1] - tf.shape(presence)[1])))
    prior = tf.math.log(presence + 1e-7) - tf.math.log(1 - presence + 1e-6)
    return head.Clues(gather_rows(patches["features"], regions["indices"]), regions["evidence"], prior), regions


@keras.saving.register_keras_serializable(package="tfcount")
class TaughtCounter(ViewCounter):
    """A `ViewCounter` that counts some subjects with lessons. Its answers about any other are that counter's.

    `fit` and `evaluate` reach only the everyday head, whose opinion the lessons start from.
    """

    format_version = 4

    class Arguments(TypedDict):
        lessons: list[Lesson]

    def __init__(
        self,
        config: TaughtCounterConfig,
        lessons: Sequence[Lesson] = (),
        backbone_dir: Path | None = None,
        with_backbone: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(config, backbone_dir, with_backbone, **kwargs)
        self._lessons, rows = msgspec.json.encode(lessons), max(len(lessons), 1)  # Keras would wrap a list.
        self.scorers = head.Scorers(
            rows, self.feature_width, evidence.width(len(config.prompts)), config.lesson_units, name="lessons"
        )
        self.scorers.trainable = False
        self.scenes = self.scorers.add_weight((rows, self.colours.shape[1]), "zeros", trainable=False, name="scenes")

    @property
    def lessons(self) -> list[Lesson]:
        return msgspec.json.decode(self._lessons, type=list[Lesson])

    def arguments(self) -> Mapping[str, Any]:
        return {"lessons": self.lessons}

    def stored_weights(self) -> dict[str, keras.Variable]:
        return {**super().stored_weights(), **named_weights(self.scorers)}

    def plan(self, kind: Tensor, query: Query, whole: Patches, zoom: Tensor) -> totals.Plan:
        usual = super().plan(kind, query, whole, zoom)
        if not self.lessons:
            return usual
        is_exact, is_of_noun = (tf.equal(self._column("key"), key) for key in keys(kind))
        is_taught = tf.reduce_any(is_exact | is_of_noun)
        row = tf.argmax(2 * tf.cast(is_exact, tf.int32) + tf.cast(is_of_noun, tf.int32), output_type=tf.int32)
        likeness = tf.reduce_sum(scene(whole) * self.scenes.value[row])
        applies, own_zoom = is_taught & (likeness >= self._column("least_likeness")[row]), self._column("zoom")[row]
        zoom = tf.where(applies & (zoom == zooming.AUTO), own_zoom, zoom)
        taught = {"lesson": tf.where(applies, row, -1), "is_narrowed": ~tf.reduce_any(is_exact), "is_cut": zoom > 1}
        trust = tf.where(is_taught & ~(applies & (zoom == own_zoom)), _DOUBTFUL, 1.0)
        return totals.Plan(cast(Query, {**query, **taught}), zoom, tf.where(applies, 0.0, usual.spread), trust)

    def see(self, patches: Patches, query: Query, window: Tensor) -> tuple[zooming.Seen, Order]:
        as_usual, taught = super().see, cast(_TaughtQuery, query)
        if not self.lessons:
            return as_usual(patches, query, window)
        return tf.cond(
            taught["lesson"] >= 0,
            lambda: self._see_as_taught(patches, taught, window),
            lambda: as_usual(patches, query, window),
        )

    def _see_as_taught(self, patches: Patches, query: _TaughtQuery, window: Tensor) -> tuple[zooming.Seen, Order]:
        own, regions = clues(self, patches, query)
        logits = self.scorers(own, query["lesson"][None])[0]
        picks, chosen = head.order(logits, regions["boxes"], tf.minimum(self.config.view_regions, tf.shape(logits)[1]))
        at = tf.gather(chosen, picks["indices"], batch_dims=1)
        presence = tf.scatter_nd(at[0, :, None], picks["presence"][0], tf.shape(logits)[1:])[None]
        passes = tf.gather(self.head.passes(regions, own.features, query, presence), at, batch_dims=1)
        margins = log_odds_of_both(picks["margins"], tf.where(query["is_narrowed"], passes, 0.0))
        counts = ~(query["is_cut"] & tf.reduce_all(window == WHOLE_VIEW))
        is_placed = queries.are_placed(query, zooming.in_photograph(picks["boxes"], window))
        picks = head.with_margins(picks, tf.where(counts & is_placed, margins, RULED_OUT))
        return head.seen(picks["margins"][0], picks["boxes"][0], self._column("deviation")[query["lesson"]]), picks

    def _column(self, name: str) -> Tensor:
        return tf.constant([dict(lesson)[name] for lesson in self.lessons])
