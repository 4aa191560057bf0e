"""The softmax over words and regions of Areas of Attention (Eq. 2), without the table of all their pairs.

The score is a sum of three terms, `s(w, r) = a(w) + b(r) + c(w, r)`, and only `a` and `b` change from one word of a
caption to the next. With `E = exp(c)` computed once per image, both marginals are products of `E` with a vector:

    p(w) ~ exp(a) * (E exp(b))        p(r) ~ exp(b) * (E^T exp(a))

Shapes: B images with C captions each, V words and N regions. Everything is float32.
"""

from keras import ops

from tfcount.layers.products import Product
from tfcount.types import Tensor

EXCLUDED = -1e9
# Region scores count as at most this far below the best one, which keeps every sum above float32's smallest number.
# It changes the result only where `b` and `c` both span more than this, and pull in opposite directions.
_MAX_SPREAD = 70.0


def pair_factors(pair_scores: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """Splits `c (B, N, V)` into each word's best score, `(B, 1, V)`, and `E` relative to that, `(B, N, V)`."""
    pair_scores += ops.where(mask[..., None], 0.0, EXCLUDED)
    best = ops.stop_gradient(ops.max(pair_scores, axis=1, keepdims=True))
    return best, ops.exp(pair_scores - best)


def word_log_probs(word_scores: Tensor, region_scores: Tensor, over_regions: Product | None) -> Tensor:
    """`log p(w)`, `(B, C, V)`.

    Args:
        word_scores: `a`, plus the best scores from `pair_factors`.
        region_scores: `b`, which is `EXCLUDED` for padding.
        over_regions: Multiplies by `E`. None if there is no `c`, so that words and regions are independent.
    """
    if over_regions is None:
        return ops.log_softmax(word_scores)
    return ops.log_softmax(word_scores + ops.log(over_regions(_region_factors(region_scores))))


def attention(word_scores: Tensor, region_scores: Tensor, over_words: Product) -> Tensor:
    """`p(r)`, `(B, C, N)`. `over_words` multiplies by the transpose of `E`."""
    weights = _region_factors(region_scores) * over_words(ops.exp(_below_best(word_scores)))
    return weights / ops.sum(weights, axis=-1, keepdims=True)


def _region_factors(region_scores: Tensor) -> Tensor:
    return ops.exp(ops.maximum(_below_best(region_scores), -_MAX_SPREAD))


def _below_best(scores: Tensor) -> Tensor:
    return scores - ops.stop_gradient(ops.max(scores, axis=-1, keepdims=True))
