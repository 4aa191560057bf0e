"""Object proposals from OWL-ViT, in place of the bottom-up features that nobody can make for a new photograph."""

import json
import zlib
from typing import Any

import keras
import tensorflow as tf
from keras import ops

from tfcount.backbones import owlvit
from tfcount.backbones.checkpoint import Checkpoint, add_weight
from tfcount.configuration import Config
from tfcount.counting.by_subject.subject_encoder import SubjectEncoder
from tfcount.errors import TfcountError
from tfcount.layers import geometry
from tfcount.types import Tensor

FILES, OWLVIT = "files", "owlvit"  # Where a record folder's or a model's regions come from


def description(config: Config) -> dict[str, Any]:
    """The config values that decide what these proposals are."""
    classes = zlib.crc32(json.dumps(list(config.proposal_classes)).encode())
    keys = ("backbone", "backbone_revision", "image_size", "num_regions")
    return {"regions": OWLVIT, **{key: config[key] for key in keys}, "proposal_classes": f"crc32:{classes:08x}"}


def feature_width(checkpoint: Checkpoint) -> int:
    return int(checkpoint.config["projection_dim"]) + 1


class Proposals(keras.layers.Layer):
    """Patch features `(B, patches, D)` to the `features (B, N, E + 1)` and `boxes (B, N, 4)` of the likeliest objects.

    OWL-ViT has no objectness score, so a patch is ranked by its best logit over a fixed list of classes. Duplicates
    are left in: telling them apart is the head's job.

    A proposal's features are its class embedding, at a mean square of 1, and that logit. The patch's own features
    would train worse: nearly all of their length is a mean that every patch shares.
    """

    def __init__(self, checkpoint: Checkpoint, config: Config, **kwargs: Any) -> None:
        super().__init__(trainable=False, autocast=False, **kwargs)
        self.box_head = owlvit.BoxHead(checkpoint, config.image_size)
        self.class_head = owlvit.ClassHead(checkpoint)
        self.num_regions, patches = config.num_regions, self.box_head.prior_logits.shape[0]
        if self.num_regions > patches:
            raise TfcountError(f"num_regions must be at most {patches} at this image_size, not {self.num_regions}.")
        queries = SubjectEncoder(checkpoint, ["a photo of a {}"])(tf.constant(config.proposal_classes))
        self.queries = add_weight(self, queries[:, 0])
        self.built = True

    def call(self, features: Tensor) -> dict[str, Tensor]:
        patches = ops.cast(features, "float32")
        boxes = ops.clip(self.box_head(patches), 0.0, 1.0)
        classes = self.class_head(patches)
        objectness = ops.max(owlvit.class_logits(classes, self.queries), axis=-1)
        described = ops.concatenate([classes["embeddings"] * self.queries.shape[-1] ** 0.5, objectness[..., None]], -1)
        _, best = ops.top_k(ops.where(geometry.areas(boxes) > 0, objectness, -1e9), self.num_regions)
        chosen = ops.cast(tf.gather(described, best, batch_dims=1), "float16")  # As in records, so both give one answer
        return {"features": ops.cast(chosen, "float32"), "boxes": tf.gather(boxes, best, batch_dims=1)}
