"""Batched beam search in stock TensorFlow ops. It knows nothing of the model."""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from tfcount.text.vocabulary import END, UNKNOWN
from tfcount.types import Tensor

_IMPOSSIBLE = -1e9
_SLIP = 200.0  # Ranks a caption below any without one, yet leaves a result where all have some


class Best(NamedTuple):
    """The best caption of each image. Every tensor has lost the beam axis."""

    token_ids: Tensor  # (B, max_words), padded with END
    num_words: Tensor
    log_probability: Tensor  # Of its words and its END
    state: Any


def allowed(step: Tensor, vocabulary_size: int, max_words: int) -> Tensor:
    """Which ids may come at `step`: never UNKNOWN, not END first, and only END after `max_words`."""
    ids = tf.range(vocabulary_size)
    return tf.where(ids == END, step > 0, (ids != UNKNOWN) & (step < max_words))


def beam_search(
    predict: Callable[[Any], tuple[Tensor, Any]],
    advance: Callable[[Any, Tensor, Tensor], Any],
    state: Any,
    max_words: int,
    length_penalty: float = 0.0,
    slips: Callable[[Tensor, Tensor], Tensor] | None = None,
) -> Best:
    """Keeps each image's K best captions so far, until all K have ended. An ended one keeps its score, and its place
    while that score holds it. Images never mix, so none depends on its batch.

    Args:
        predict: Takes the state. Returns the next word's log-probabilities `(B, K, V)`, and what `advance` needs.
        advance: Takes that, reordered to the beams that were kept, their words `(B, K)` and the step. Returns a state.
        state: A nest of `(B, K, ...)` tensors. K is the beam's width.
        max_words: The longest caption.
        length_penalty: Captions are ranked by `log p / length ** length_penalty`, where the length includes END.
        slips: Takes the words so far `(B, K, max_words)` and the step. Returns 1 for each word to avoid, `(B, K, V)`.
    """
    first = tf.nest.flatten(state)[0]
    batch, width = tf.shape(first)[0], tf.shape(first)[1]

    def unfinished(step: Tensor, beams: dict[str, Tensor], state: Any) -> Tensor:
        return (step <= max_words) & ~tf.reduce_all(beams["ended"])

    def extend(step: Tensor, beams: dict[str, Tensor], state: Any) -> tuple[Tensor, dict[str, Tensor], Any]:
        log_probs, pending = predict(state)
        size, ended = log_probs.shape[-1], beams["ended"][..., None]
        is_possible = tf.where(ended, tf.range(size) == END, allowed(step, size, max_words))
        totals = beams["total"][..., None] + tf.where(is_possible, tf.where(ended, 0.0, log_probs), _IMPOSSIBLE)
        lengths = tf.where(beams["ended"], beams["length"], step + 1)
        ranks = totals / tf.cast(lengths[..., None], tf.float32) ** length_penalty
        slipped = beams["slips"][..., None] + tf.zeros_like(totals)
        if slips:
            slipped += tf.where(ended, 0.0, slips(beams["token_ids"], step))
            ranks -= _SLIP * slipped
        ranks = tf.where(totals > _IMPOSSIBLE / 2, ranks, float("-inf"))
        kept = tf.math.top_k(tf.reshape(ranks, (batch, width * size)), width).indices
        parents, words = kept // size, kept % size
        lengths, token_ids, pending = tf.nest.map_structure(
            lambda values: tf.gather(values, parents, batch_dims=1), (lengths, beams["token_ids"], pending)
        )
        total, slipped = (
            tf.gather(tf.reshape(v, (batch, width * size)), kept, batch_dims=1) for v in (totals, slipped)
        )
        following = {
            "token_ids": tf.where(tf.range(max_words) == step, words[..., None], token_ids),
            "total": total,
            "slips": slipped,
            "length": lengths,
            "ended": (words == END) | (total < _IMPOSSIBLE / 2),  # A beam may be wider than there are captions.
        }
        return step + 1, *_same_shapes((following, advance(pending, words, step)), (beams, state))

    start = {
        "token_ids": tf.fill((batch, width, max_words), END),
        # All beams start alike, so only the first is alive.
        "total": tf.zeros((batch, 1)) + tf.where(tf.range(width) == 0, 0.0, _IMPOSSIBLE),
        "slips": tf.zeros((batch, width)),
        "length": tf.zeros((batch, width), tf.int32),
        "ended": tf.zeros((batch, width), tf.bool),
    }
    _, beams, state = tf.while_loop(unfinished, extend, (0, start, state))
    beams, state = tf.nest.map_structure(lambda values: values[:, 0], (beams, state))
    return Best(beams["token_ids"], beams["length"] - 1, beams["total"], state)


def _same_shapes(values: Any, like: Any) -> Any:
    return tf.nest.map_structure(lambda value, old: tf.ensure_shape(value, old.shape), values, like)
