"""The region stage: OWL-ViT's best patches for a subject, and the evidence for counting each one."""

from collections.abc import Sequence
from typing import cast

import keras
import tensorflow as tf
from keras import ops

from tfcount.backbones import owlvit
from tfcount.backbones.detector import Detector, Patches
from tfcount.layers import geometry
from tfcount.types import Regions, Tensor

_SAME_QUERY = 0.999  # The cosine above which a negative class is the subject itself
_LAST_RANK = 31
_EVIDENCE = {"logit": 7, "negative": 6, "shape": 6, "neighbour": 8}  # Besides one value for each prompt


class ComparedPatches(Patches):
    negative_logits: Tensor  # (B, patches, negatives)


class SubjectRegions(Regions):
    evidence: Tensor  # (B, N, E)
    similarities: Tensor  # (B, N, N)
    question: Tensor  # (B, Q), the first query, centred on the negatives


class TopRegions(keras.layers.Layer):
    """Picks the patches that best match a subject. Training does not change it, so its output can be cached.

    A detector's logit alone is poor evidence: its scale differs from subject to subject, a cat scores well for "dog",
    and a flock scores well for "sheep". So each region is also compared with the image's best, with what `negatives`
    (the queries of common classes) would call it, and with the regions that overlap it.
    """

    def __init__(self, num_negatives: int, query_width: int) -> None:
        super().__init__(name="region_stage")
        self.negatives = self.add_weight((num_negatives, query_width), "zeros", trainable=False, name="negatives")
        self.built = True

    def set_up(self, backbone: Detector, negative_classes: Sequence[str]) -> None:
        """Is for a new model. A stored one has the result among its weights."""
        self.negatives.assign(backbone.text_encoder()(tf.constant(negative_classes))[:, 0])

    def describe(self, patches: Patches) -> ComparedPatches:
        return {**patches, "negative_logits": owlvit.class_logits(patches, self.negatives)}

    def call(self, patches: ComparedPatches, queries: Tensor, *, num_regions: int) -> SubjectRegions:
        """Takes `describe`'s output and `queries (B, prompts, Q)`. The first prompt ranks the regions."""
        logits = owlvit.class_logits(patches, queries)
        _, indices = ops.top_k(logits[..., 0], num_regions)
        top = cast(
            ComparedPatches, {name: gather_rows(v, indices) for name, v in patches.items() if name != "region_mask"}
        )
        logits = gather_rows(logits, indices)
        query, main_logits = queries[:, 0], logits[..., 0]
        similarities = ops.matmul(top["embeddings"], ops.swapaxes(top["embeddings"], 1, 2))
        evidence = [
            *_logit_evidence(logits, top, patches, query),
            *negative_evidence(main_logits, top, patches, ops.matmul(query, ops.transpose(self.negatives))),
            *shape_evidence(top["boxes"]),
            *_neighbour_evidence(main_logits, top["boxes"], similarities),
        ]
        return {
            "features": top["features"],
            "evidence": ops.stack([values + ops.zeros_like(main_logits) for values in evidence], axis=-1),
            "boxes": top["boxes"],
            "similarities": similarities,
            "region_mask": geometry.areas(top["boxes"]) > 0,
            "question": (query - ops.mean(self.negatives, axis=0)) * self.negatives.shape[1] ** 0.5,
        }


def evidence_width(num_prompts: int) -> int:
    return sum(_EVIDENCE.values()) + num_prompts


def at_most(number: int, patches: Patches) -> Tensor:
    """Holds a number of regions to that of the patches, which a graph may not know until it runs."""
    available = patches["features"].shape[1]
    return min(number, available) if available else tf.minimum(number, tf.shape(patches["features"])[1])


def gather_rows(values: Tensor, indices: Tensor) -> Tensor:
    """Rows `(B, N)` of `(B, patches, D)`. One image's values, with a batch of 1, serve any number of questions."""
    batch, patches, width = ops.shape(values)
    offsets = ops.arange(batch)[:, None] * patches
    return ops.take(ops.reshape(values, (-1, width)), indices + offsets, axis=0)


# The functions below return values that broadcast to (B, N). Their constants bring each to about 0 +/- 1 for OWL-ViT.
# Stored heads were trained on exactly these values, in this order.


def _logit_evidence(by_prompt: Tensor, top: ComparedPatches, patches: ComparedPatches, query: Tensor) -> list[Tensor]:
    logits, *other_prompts = ops.unstack(by_prompt, num=by_prompt.shape[-1], axis=-1)
    best = logits[:, :1]
    rank = ops.minimum(ops.cumsum(ops.ones_like(logits), axis=1) - 1, _LAST_RANK)
    return [
        (logits + 3) / 2,
        *(other - logits for other in other_prompts),
        (logits - best) / 2,
        (best + 3) / 2,
        ops.log1p(rank) / 2,
        ops.log(ops.sum(ops.sigmoid(logits), axis=1, keepdims=True) + 0.01) / 2,
        (top["shift"] - ops.mean(patches["shift"], axis=1, keepdims=True))[..., 0] * 5,
        ops.log(top["scale"][..., 0] + 1e-6) - 2,
        ops.sum(top["embeddings"] * query[:, None], axis=-1) * 5,
    ]


def negative_evidence(logits: Tensor, top: ComparedPatches, patches: ComparedPatches, kinship: Tensor) -> list[Tensor]:
    """The margin to the best negative class, and its likeness to the subject: "puppy" may lose to "dog"."""
    evidence = [
        (ops.max(top["negative_logits"], axis=-1) + 3) / 2,
        (logits[:, :1] - ops.max(patches["negative_logits"], axis=(1, 2))[:, None]) / 2,
    ]
    without_subject = ops.where(kinship[:, None] > _SAME_QUERY, -30.0, top["negative_logits"])
    for negative_logits in (top["negative_logits"], without_subject):
        evidence.append((logits - ops.max(negative_logits, axis=-1)) / 2)
        evidence.append((gather_rows(kinship[..., None], ops.argmax(negative_logits, axis=-1))[..., 0] - 0.6) * 4)
    return evidence


def shape_evidence(boxes: Tensor) -> list[Tensor]:
    sizes, log_areas = geometry.sizes(boxes), geometry.log_areas(boxes)
    margins = ops.concatenate([boxes[..., :2], 1 - boxes[..., 2:]], axis=-1)
    return [
        *ops.unstack(ops.log(sizes + 0.01) + 2, num=2, axis=-1),
        *ops.unstack(boxes[..., :2] + boxes[..., 2:] - 1, num=2, axis=-1),
        ops.minimum(ops.min(margins, axis=-1) * 20, 1.0),
        (log_areas - log_areas[:, :1]) / 2,
    ]


def _neighbour_evidence(logits: Tensor, boxes: Tensor, similarities: Tensor) -> list[Tensor]:
    """Whether a region repeats a better one, is a part of one, or is a group of several."""
    iou, inside, around = geometry.overlaps(boxes, boxes)
    index = ops.arange(ops.shape(logits)[1])
    is_better = ops.cast(index[None, :] < index[:, None], "float32")
    is_other = ops.cast(index[None, :] != index[:, None], "float32")
    votes = ops.exp(ops.log_sigmoid(logits) - ops.log_sigmoid(logits[:, :1]))[:, None] * is_other
    return [
        *(ops.max(overlap * is_better, axis=-1) * 2 for overlap in (iou, inside, around)),
        *(ops.log1p(ops.sum(overlap * votes, axis=-1)) for overlap in (3 * iou, inside, around * (1 - iou))),
        (similarities[:, 0] - 0.7) * 4,
        (ops.sum(similarities * votes, axis=-1) / (ops.sum(votes, axis=-1) + 1e-9) - 0.7) * 4,
    ]
