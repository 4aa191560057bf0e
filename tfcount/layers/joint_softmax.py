"""The softmax over words and regions of Areas of Attention (Eq. 2), without the table of all their pairs.

The score is a sum of three terms, `s(w, r) = a(w) + b(r) + c(w, r)`, and only `a` and `b` change from one word of a
caption to the next. With `E = exp(c)` computed once per image, both marginals are products of `E` with a vector:

    p(w) ~ exp(a) * (E exp(b))        p(r) ~ exp(b) * (E^T exp(a))

Shapes: B images with C captions each, V words and N regions. Everything is float32.
"""

from keras import ops

from tfcount._types import Tensor

EXCLUDED = -1e9
# Region scores count as at most this far below the best one, which keeps every sum above float32's smallest number.
# It changes the result only where `b` and `c` both span more than this, and pull in opposite directions.
_MAX_SPREAD = 70.0


def pair_factors(pair_scores: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """Splits `c (B, N, V)` into each word's best score, `(B, 1, V)`, and `E` relative to that, `(B, N, V)`."""
    real = mask[..., None]
    best = ops.stop_gradient(ops.max(pair_scores + ops.where(real, 0.0, EXCLUDED), axis=1, keepdims=True))
    return best, ops.exp(ops.where(real, pair_scores - best, EXCLUDED))


def marginals(word_scores: Tensor, region_scores: Tensor, factors: Tensor | None) -> tuple[Tensor, Tensor]:
    """Returns `log p(w)`, `(B, C, V)`, and `p(r)`, `(B, C, N)`.

    Args:
        word_scores: `a`, plus the best scores from `pair_factors`.
        region_scores: `b`, which is `EXCLUDED` for padding.
        factors: `E` from `pair_factors`, or None if there is no `c`, so that words and regions are independent.
    """
    if factors is None:
        return ops.log_softmax(word_scores), ops.softmax(region_scores)
    relative = region_scores - ops.stop_gradient(ops.max(region_scores, axis=-1, keepdims=True))
    region_factors = ops.exp(ops.maximum(relative, -_MAX_SPREAD))
    log_sums = ops.log(ops.matmul(region_factors, factors))
    word_log_probs = ops.log_softmax(word_scores + log_sums)
    word_factors = ops.exp(word_log_probs - log_sums)
    return word_log_probs, region_factors * ops.einsum("bcv,bnv->bcn", word_factors, factors)
