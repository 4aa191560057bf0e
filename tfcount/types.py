"""Names for what TensorFlow and Keras leave untyped, and the dicts of tensors that pass between a model's stages.

B is the batch, N the number of regions and T the number of words. Boxes are `[x0, y0, x1, y1]` in 0-1.
"""

import os
from typing import Any, NotRequired, TypeAlias, TypedDict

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


class Detections(TypedDict):
    """What a counter finds, in a tile or in a photograph. The first `count` boxes are counted."""

    count: Tensor  # int32 (B,)
    boxes: Tensor  # (B, N, 4), in the order picked
    scores: Tensor  # (B, N), in 0-1
    capped: NotRequired[Tensor]  # bool (B,)
    details: NotRequired[dict[str, Tensor]]  # A `PaperCounter`'s, for drawings and analyses
    # From a `TiledCounter`
    labels: NotRequired[Tensor]  # string (B, N)
    confidence: NotRequired[Tensor]  # (B,), the probability that `count` is exactly right
    low: NotRequired[Tensor]  # int32 (B,)
    high: NotRequired[Tensor]  # int32 (B,)
    # From its head, for one tile
    count_probabilities: NotRequired[Tensor]  # (B, N + 1)
    presence: NotRequired[Tensor]  # (B, N): `scores`, whatever the question's qualifiers
    crowding: NotRequired[Tensor]  # (B,): about how many objects of the class the tile holds


class Labels(TypedDict):
    """What a counter learns from."""

    count: Tensor  # int32 (B,)
    is_located: Tensor  # bool (B,): whether every object has its box or point
    boxes: NotRequired[Tensor]  # (B, M, 4), padded with boxes that have no area
    objects: NotRequired[Tensor]  # int32 (B, N): the object that each region shows, where that is known already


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
    unsure: NotRequired[Tensor]  # bool (B,): the caption should not be used unread
    is_named: NotRequired[Tensor]  # bool (B,): it is the namer's, and not the decoder's
