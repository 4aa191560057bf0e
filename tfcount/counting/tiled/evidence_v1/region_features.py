"""A tile's best patches for a noun, with features (their `evidence`) that mean the same whatever the noun is.

A region is compared with all the tile's patches. So its evidence does not depend on how many regions are taken, and
training can take a few where there are few objects. The constants bring each value to about 0 +/- 1 for OWL-ViT.
Stored heads were trained on exactly these values, in this order.
"""

from typing import TypedDict, cast

import tensorflow as tf

from tfcount.backbones import owlvit
from tfcount.counting.tiled.queries import Flag, Query
from tfcount.counting.top_regions import ComparedPatches, gather_rows, negative_evidence, shape_evidence
from tfcount.layers import geometry
from tfcount.types import Tensor

NUM_RELATIONS = 17
_NUM_VALUES = 38  # Besides one for each prompt
_OTHERS = 24  # The patches that may be a condition's other object
_SMALL_AREA = 0.1
_LEAST_COSINE = 0.06  # Among many objects, about two in five wrong names are below it, and hardly any right one.
_COSINE_SCALE, _BEST_PATCHES = 0.015, 16


class TileRegions(TypedDict):
    indices: Tensor  # int32 (B, N), into the patches
    boxes: Tensor  # (B, N, 4)
    evidence: Tensor  # (B, N, E), for being what the noun names
    similarities: Tensor  # (B, N, N)
    colour_logits: Tensor  # (B, N, colours)
    relations: Tensor  # (B, N, R), for meeting the condition
    mismatch: Tensor  # (B,), the probability that the noun is a wrong name for the best patches


def width(num_prompts: int) -> int:
    return _NUM_VALUES + num_prompts


def select(patches: ComparedPatches, query: Query, negatives: Tensor, colours: Tensor, number: Tensor) -> TileRegions:
    """`negatives` are common classes' queries, and `colours` what each colour's name adds to a query.

    One tile's patches, with a batch of 1, serve any number of queries.
    """
    by_prompt = owlvit.class_logits(patches, query["noun"])
    all_logits = by_prompt[..., 0]
    logits, indices = tf.math.top_k(all_logits, number)
    names = ("embeddings", "shift", "scale", "boxes", "negative_logits")
    top = cast(ComparedPatches, {name: gather_rows(dict(patches)[name], indices) for name in names})
    similarities = tf.matmul(top["embeddings"], patches["embeddings"], transpose_b=True)
    all_colours = tf.matmul(patches["embeddings"], colours, transpose_b=True) * patches["scale"]
    by_prompt, colour_logits = gather_rows(by_prompt, indices), gather_rows(all_colours, indices)
    evidence = [
        *_logit_values(by_prompt, top, patches, query["noun"][:, 0]),
        *_scene_values(logits, all_logits, patches),
        *negative_evidence(logits, top, patches, tf.matmul(query["noun"][:, 0], negatives, transpose_b=True)),
        *shape_evidence(top["boxes"]),
        *_neighbour_values(logits, all_logits, top["boxes"], patches["boxes"], similarities),
    ]
    relations = _relations(by_prompt, top, patches, query, all_colours, colour_logits)
    return {
        "indices": indices,
        "boxes": top["boxes"],
        "evidence": _stacked(evidence, logits),
        "similarities": tf.gather(similarities, indices, axis=2, batch_dims=1),
        "colour_logits": colour_logits,
        "relations": _stacked(relations, logits) * query["flags"][:, Flag.HAS_CONDITION, None, None],
        "mismatch": _mismatch(patches, query),
    }


def _mismatch(patches: ComparedPatches, query: Query) -> Tensor:
    """Is a logistic function of the text-image similarity: the best patches' mean cosine to the noun.

    The head counts many alike objects under a name that fits them poorly, since the detector knows few names well.
    """
    logits = owlvit.class_logits(patches, query["noun"][:, :1])[..., 0]
    best = gather_rows(
        patches["embeddings"], tf.math.top_k(logits, tf.minimum(_BEST_PATCHES, tf.shape(logits)[1])).indices
    )
    cosine = tf.reduce_mean(tf.matmul(best, query["noun"][:, :1], transpose_b=True), axis=(1, 2))
    return tf.sigmoid((_LEAST_COSINE - cosine) / _COSINE_SCALE)


def _stacked(values: list[Tensor], like: Tensor) -> Tensor:
    return tf.clip_by_value(tf.stack([value + tf.zeros_like(like) for value in values], axis=-1), -8.0, 8.0)


def _logit_values(by_prompt: Tensor, top: ComparedPatches, patches: ComparedPatches, query: Tensor) -> list[Tensor]:
    logits, *other_prompts = tf.unstack(by_prompt, by_prompt.shape[-1], axis=-1)
    shift = top["shift"] - tf.reduce_mean(patches["shift"], axis=1, keepdims=True)
    return [
        (logits + 3) / 2,
        *(other - logits for other in other_prompts),
        (logits - logits[:, :1]) / 2,
        tf.math.log(tf.cumsum(tf.ones_like(logits), axis=1)) / 2 - 1,
        shift[..., 0] * 5,
        tf.math.log(top["scale"][..., 0] + 1e-6) - 2,
        tf.reduce_sum(top["embeddings"] * query[:, None], axis=-1) * 5,
    ]


def _scene_values(logits: Tensor, all_logits: Tensor, patches: ComparedPatches) -> list[Tensor]:
    """In a crowded scene all logits are low, and a box around the whole group has the best."""
    best, is_small = logits[:, :1], geometry.areas(patches["boxes"]) < _SMALL_AREA
    three_small = tf.math.top_k(tf.where(is_small, all_logits, -12.0), tf.minimum(3, tf.shape(all_logits)[1])).values
    best_small = tf.reduce_mean(three_small, axis=1, keepdims=True)
    mean, variance = tf.nn.moments(all_logits, 1, keepdims=True)

    def amount(values: Tensor) -> Tensor:
        return tf.math.log(tf.reduce_sum(values, axis=1, keepdims=True) + 0.01) / 2

    return [
        (best + 3) / 2,
        (best_small + 3) / 2,
        (logits - best_small) / 2,
        (mean + 8) / 2,
        tf.sqrt(variance + 1e-6) - 2,
        amount(tf.sigmoid(all_logits)),
        *(amount(tf.sigmoid(4 * (all_logits - best_small + margin))) - 1 for margin in (1.0, 2.5)),
        tf.norm(tf.reduce_mean(patches["embeddings"], axis=1), axis=-1, keepdims=True) * 10 - 7,  # High for a blank
        tf.reduce_mean(tf.cast(is_small, tf.float32), axis=1, keepdims=True) * 4 - 3,
    ]


def _neighbour_values(
    logits: Tensor, all_logits: Tensor, boxes: Tensor, all_boxes: Tensor, similarities: Tensor
) -> list[Tensor]:
    """Whether a region repeats a better one, is a part of one, is a group of several, or is one of many alike."""
    iou, inside, around = geometry.overlaps(boxes, all_boxes)
    is_better = tf.cast(all_logits[:, None] > logits[..., None], tf.float32)
    votes = tf.exp(tf.math.log_sigmoid(all_logits) - tf.math.log_sigmoid(logits[:, :1]))[..., None]
    size_gaps = geometry.log_areas(boxes)[..., None] - geometry.log_areas(all_boxes)[:, None]
    twins = tf.exp(12 * (similarities - 1) - tf.square(size_gaps)) * tf.cast(iou < 0.1, tf.float32)

    def voted(pairs: Tensor) -> Tensor:
        return tf.matmul(pairs, votes)[..., 0]

    return [
        *(tf.reduce_max(overlap * is_better, axis=-1) * 2 for overlap in (iou, inside, around)),
        *(tf.math.log1p(voted(pairs)) for pairs in (3 * iou, inside * (1 - iou), around * (1 - iou), twins)),
        tf.math.log1p(tf.reduce_sum(tf.square(iou), axis=-1)) * 2 - 2,
        tf.math.log(tf.reduce_sum(twins, axis=-1) + 0.05) / 2,
        (voted(similarities) / tf.reduce_sum(votes, axis=1) - 0.7) * 4,
        (tf.reduce_mean(similarities, axis=-1) - 0.5) * 5,
    ]


def _relations(
    by_prompt: Tensor,
    top: ComparedPatches,
    patches: ComparedPatches,
    query: Query,
    all_colours: Tensor,
    colour_logits: Tensor,
) -> list[Tensor]:
    """For each way in which another object can lie to a region, the logit of the best patch that lies so."""
    all_logits = owlvit.class_logits(patches, query["other"][:, None])[..., 0]
    logits, indices = tf.math.top_k(all_logits, tf.minimum(_OTHERS, tf.shape(all_logits)[1]))
    boxes, others = top["boxes"], gather_rows(patches["boxes"], indices)
    sizes = geometry.sizes(boxes) + 0.01
    reach = tf.concat([-sizes, sizes], axis=-1) * (0.1, 0.15, 0.1, 0.1)
    iou, within, _ = geometry.overlaps(boxes, others)
    _, touched, holds = geometry.overlaps(boxes + reach, others)
    offsets = ((others[..., :2] + others[..., 2:])[:, None] - (boxes[..., :2] + boxes[..., 2:])[:, :, None]) / 2
    across, down = tf.unstack(offsets / sizes[:, :, None], 2, axis=-1)
    asked = query["other_colours"][:, None]

    def colour_fit(colour_logits: Tensor) -> Tensor:
        chance = tf.reduce_sum(tf.nn.softmax(3 * colour_logits) * asked, axis=-1)
        return tf.math.log(chance + 0.02) * tf.reduce_max(asked, axis=-1)

    def best(cost: Tensor) -> Tensor:
        return (tf.maximum(tf.reduce_max(logits[:, None] - cost - 12 * tf.nn.relu(iou - 0.6), axis=-1), -9.0) + 3) / 2

    off_centre, not_held, not_within = 8 * tf.nn.relu(tf.abs(across) - 0.25), 8 * (1 - holds), 8 * (1 - within)
    apart = 6 * tf.exp(-10 * tf.maximum(touched, holds))
    wrong_colour = -colour_fit(gather_rows(all_colours, indices))[:, None]
    beaten = tf.nn.relu(tf.reduce_max(gather_rows(patches["negative_logits"], indices), axis=-1) - logits)[:, None]
    own = owlvit.class_logits(top, tf.stack([query["phrase"], query["other"]], axis=1))
    of_other = [
        (logits[:, :1] + 3) / 2,
        (own[..., 1] - by_prompt[..., 0]) / 2,
        colour_fit(colour_logits) / 2,
        *map(best, (not_held, not_held + off_centre, not_held + off_centre + 10 * tf.nn.relu(down + 0.15))),
        *map(best, (not_held + beaten, not_held + off_centre + wrong_colour, not_within, not_within + wrong_colour)),
        *map(best, (apart, apart + 8 * tf.nn.relu(0.2 - down), apart + 8 * tf.nn.relu(0.2 + down))),
        *map(best, (8 * tf.nn.relu(0.5 - across), 8 * tf.nn.relu(0.5 + across))),
    ]
    has_other = query["flags"][:, Flag.HAS_OTHER, None]
    return [(own[..., 0] + 3) / 2, own[..., 0] - tf.reduce_mean(by_prompt, -1), *(v * has_other for v in of_other)]
