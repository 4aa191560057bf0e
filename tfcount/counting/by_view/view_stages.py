"""A `ViewCounter`'s stages for Python: the same steps as in an export, with each view and each text encoded once."""

import functools
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import tensorflow as tf

from tfcount.counting.by_view import queries, totals, zooming
from tfcount.counting.by_view.queries import Query
from tfcount.counting.closer_views import CloserViews
from tfcount.counting.stages import Answer, Certainty, Stages
from tfcount.counting.top_regions import Patches
from tfcount.graphs import graph
from tfcount.text.whole_question import BETWEEN_KINDS
from tfcount.types import Regions, Tensor

if TYPE_CHECKING:
    from tfcount.counting.by_view.model import ViewCounter

_TEXTS_KEPT = 4096


class ViewStages(Stages):
    model: "ViewCounter"
    _rehearsed = ("people sitting", "rare subject")

    def __init__(self, model: "ViewCounter", precision: str | None = None) -> None:
        super().__init__(model, precision)
        one_text = [tf.TensorSpec((1,), tf.string)]
        self._wording = graph(lambda kinds: queries.wording(kinds, model.config.word_buckets), one_text)
        self._see = graph(model.see, reduce_retracing=True)
        self._alone = graph(lambda texts: model.subject_encoder().without_prompts(texts), one_text)
        self.kind_query = functools.lru_cache(_TEXTS_KEPT)(self._encode_kind)

    def expect(self, question: str) -> None:
        for kind in self.understand(question)["reading"].split(BETWEEN_KINDS):
            self.kind_query(kind.encode())

    def answer(
        self, described: Regions, question: str, max_count: int | None = None, closer: CloserViews | None = None
    ) -> Answer:
        """Without `closer`, it counts in the one view that is `described`."""
        parts, config = self.understand(question), self.model.config
        size, views = closer.size if closer else (config.image_size,) * 2, list[Any]()

        def see(query: Query, state: zooming.Search) -> zooming.Seen:
            window, patches = tuple(state.window.numpy().tolist()), described
            if closer and int(state.views):
                closer.report(int(state.views), len(state.cells))
                later = zooming.later_windows(state, limits)
                patches = self.describe(closer.features(window, self.features, later))
            seen, picks = self._see(patches, query, tf.constant(np.divide(window, size * 2), tf.float32))
            views[1:] = [picks]
            return seen

        limits = self.model.limits(size, closer.zoom if closer else 1, max_count)

        def plan(kind: Tensor) -> totals.Plan:
            return self.model.plan(kind, self.kind_query(kind.numpy()[0]), cast(Patches, described), limits.zoom)

        outputs = totals.count(parts["reading"], plan, see, limits)
        row: Any = tf.nest.map_structure(lambda values: values.numpy(), outputs)
        picks = tf.nest.map_structure(lambda values: values.numpy()[0], views[0])
        is_replayable = len(views) == 1 and np.array_equal(picks["boxes"][: row["count"]], row["boxes"])
        details = _steps(picks, int(row["count"])) if is_replayable else _picks_alone(row["boxes"], row["scores"])
        certainty = Certainty(float(row["confidence"]), int(row["low"]), int(row["high"]))
        found = (int(row["count"]), row["boxes"], row["scores"], bool(row["capped"]), details)
        return Answer(
            parts["subject"], parts["ignored"], *found, [label.decode() for label in row["labels"]], certainty
        )

    def _encode_kind(self, kind: bytes) -> Query:
        """An empty text's query is masked, so it is not worth loading the text tower for."""
        nothing = tf.zeros((1, len(self.model.config.prompts), self.model.colours.shape[1]))

        def with_prompts(texts: Tensor) -> Tensor:
            return self.subject_queries(text.decode()) if (text := texts.numpy()[0]) else nothing

        def alone(texts: Tensor) -> Tensor:
            return self._alone(texts) if texts.numpy()[0] else nothing[:, 0]

        numbers, texts = self._wording([kind])
        return queries.query(numbers, texts, with_prompts, alone)


def _steps(picks: dict[str, np.ndarray], count: int) -> dict[str, np.ndarray]:
    """Returns the logits with which plain IRLC takes the same steps. The stop logit is between two margins."""
    order, margins = picks["indices"], picks["margins"]
    interactions = np.triu(picks["interactions"][np.ix_(order, order)], 1)
    stop = np.concatenate([margins[:1] + 4, margins, margins[-1:] - 4])[count : count + 2].mean()
    return {
        "indices": np.arange(count),
        "weights": (np.arange(len(order)) < count).astype(np.float32),
        "region_boxes": picks["boxes"],
        "logits": np.append(margins - interactions[:count].sum(axis=0), stop),
        "interactions": interactions,
    }


def _picks_alone(boxes: np.ndarray, scores: np.ndarray) -> dict[str, np.ndarray]:
    """Several views have no sequence in common, so their picks go by their scores."""
    logits = np.log(scores) - np.log(np.maximum(1 - scores, 1e-6))
    return {
        "indices": np.arange(len(boxes)),
        "weights": np.ones(len(boxes), np.float32),
        "region_boxes": boxes,
        "logits": np.append(logits, logits.min(initial=2) - 2),
        "interactions": np.broadcast_to(np.float32(0), (len(boxes),) * 2),
    }
