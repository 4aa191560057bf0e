"""Names for what TensorFlow and Keras leave untyped, and the dicts of tensors that pass between a model's stages.

B is the batch, N the number of regions and T the number of words. Boxes are `[x0, y0, x1, y1]` in 0-1.
"""

import os
from collections.abc import Callable
from typing import Any, NamedTuple, NotRequired, TypeAlias, TypedDict

Tensor: TypeAlias = Any
Shape: TypeAlias = tuple[int | None, ...]
PathLike: TypeAlias = str | os.PathLike[str]


class Regions(TypedDict):
    features: Tensor  # (B, N, D)
    boxes: Tensor  # (B, N, 4)
    region_mask: Tensor  # (B, N), false for padding


class ParsedQuestions(TypedDict):
    """Strings `(B,)`. Where there is an `error`, the others are ""."""

    subject: Tensor  # What to look for, lower case and singular: "red car", "slice of pizza"
    ignored: Tensor  # The words that the count does not reflect: "sitting on the bench"
    reading: Tensor  # The words that the model gets
    error: Tensor


class HeadOutputs(TypedDict):
    """What a counting head returns. `tfcount.layers.IRLC` describes most of them."""

    count: Tensor
    weights: Tensor
    capped: NotRequired[Tensor]
    indices: NotRequired[Tensor]
    confidences: NotRequired[Tensor]
    logits: NotRequired[Tensor]
    interactions: NotRequired[Tensor]
    rollouts: NotRequired[Tensor]
    count_logits: NotRequired[Tensor]


class Counted(TypedDict):
    count: Tensor  # int32 (B,)
    boxes: Tensor  # (B, limit, 4), in the order counted, padded with 0
    scores: Tensor  # (B, limit), in 0-1, padded with 0
    capped: Tensor  # bool (B,)


class Assessed(Counted):
    """What a counter that looks closer adds. `Counter.answer_closely` gives these for one question."""

    labels: Tensor  # string (B, limit), padded with ""
    confidence: Tensor  # (B,), the probability that `count` is exactly right
    low: Tensor  # int32 (B,)
    high: Tensor  # int32 (B,)


class CountOutputs(Counted):
    """What a whole counter returns. Where there is an `error`, the count is -1."""

    subject: Tensor
    ignored: Tensor
    error: Tensor


class Encoding(TypedDict):
    """What a captioner's backbone gives, with any object proposals."""

    feature_map: Tensor  # (B, H, W, C)
    image_code: Tensor  # (B, K)
    proposals: NotRequired[Tensor]  # (B, N, 4)


class CaptionRegions(Regions):
    image_code: Tensor  # (B, K)


class CaptionOutputs(TypedDict):
    """What a whole captioner returns. Padding is "" or 0."""

    caption: Tensor  # string (B,)
    score: Tensor  # (B,), the caption's log-probability
    words: Tensor  # string (B, T)
    num_words: Tensor  # int32 (B,)
    boxes: Tensor  # (B, T, 4), around what each word names
    weights: Tensor  # (B, T), the probability of each word's likeliest region
    attention: Tensor  # (B, T, N), each word's probability for every region
    region_boxes: Tensor  # (B, N, 4)


class Sighting(NamedTuple):
    """What a counter saw of one kind of thing in a photograph."""

    boxes: Tensor  # (count, 4) in 0-1
    scores: Tensor  # (count,), how strongly it preferred counting each to stopping
    next_score: float  # The same for the best region that it left uncounted


Witness: TypeAlias = Callable[[str], Sighting]  # Takes a noun
