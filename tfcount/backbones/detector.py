"""OWL-ViT as a counter's backbone."""

from collections.abc import Collection, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfcount.backbones import owlvit
from tfcount.backbones.checkpoint import Checkpoint, PretrainedLayer, Untracked
from tfcount.backbones.subject_encoder import SubjectEncoder
from tfcount.types import Regions, Tensor


class Patches(Regions, owlvit.ClassEmbeddings):
    """All of an image's patches, each with its box and its class embedding."""


class Detector(PretrainedLayer):
    """The `image_tower`, the `box_head` and the `class_head`, which are frozen until `trainable` is set.

    The text tower is never tuned, since the queries of common nouns and of negative classes are stored.

    Args:
        with_tower: False puts off loading the image tower, for a model that may only be given its features.

    Attributes:
        version: Rises whenever `fit` may have changed the weights.
    """

    def __init__(self, files: Checkpoint, image_size: int, prompts: Sequence[str], with_tower: bool = True) -> None:
        super().__init__(autocast=False, name="backbone")
        self._files, self._image_size, self._prompts, self.version = files, image_size, tuple(prompts), 0
        self.num_patches = owlvit.num_patches(files, image_size)
        self.feature_width = files.config["vision_config"]["hidden_size"]
        self.query_width = files.config["projection_dim"]
        self.box_head, self.class_head = owlvit.BoxHead(files, image_size), owlvit.ClassHead(files)
        self.image_tower: owlvit.ImageTower | None = None
        self._text = Untracked()
        self.trainable, self.built = False, True
        if with_tower:
            self._tower()

    def encode(self, resized: Tensor, xla: bool = False, precision: str = "float32") -> Tensor:
        return self._tower()(resized, xla=xla, precision=precision)

    def describe(self, features: Tensor, boxes: Tensor | None = None) -> Patches:
        """Takes features `(B, patches, width)`. The box head needs the whole grid, so a part comes with its `boxes`."""
        features = tf.cast(features, tf.float32)
        embeddings: owlvit.ClassEmbeddings = self.class_head(features)
        boxes = keras.ops.clip(self.box_head(features) if boxes is None else boxes, 0.0, 1.0)
        mask = tf.ones(tf.shape(boxes)[:2], tf.bool)
        return {**embeddings, "features": features, "boxes": boxes, "region_mask": mask}

    def text_encoder(self) -> SubjectEncoder:
        """Is loaded late, since the stored queries of common nouns often do without it."""
        if not hasattr(self._text, "encoder"):
            with tf.init_scope():
                self._text.encoder = SubjectEncoder(self._files, self._prompts)
        return self._text.encoder

    def encode_once(self, subjects: Sequence[str]) -> np.ndarray:
        """Returns the queries `(subjects, prompts, width)`, and keeps no text tower in memory."""
        return np.asarray(SubjectEncoder(self._files, self._prompts)(tf.constant(subjects)))

    def note_change(self) -> None:
        self.version += 1
        if self.image_tower:
            self.image_tower.transformer.forget_rounded()

    def tuned_weights(self, names: Collection[str] | None = None) -> dict[str, keras.Variable]:
        """Returns the weights with these names, or else those that differ from the checkpoint's."""
        if names is None:
            stock = Detector(self._files, self._image_size, self._prompts, bool(self.image_tower))._by_name()
            names = [name for name, own in self._by_name().items() if not np.array_equal(own, stock[name])]
        elif any(name.startswith("backbone/image_tower/") for name in names):
            self._tower()
        return {name: own for name, own in self._by_name().items() if name in names}

    def save_own_variables(self, store: Any) -> None:
        for name, weight in self.tuned_weights().items():
            store[name.replace("/", "|")] = weight

    def load_own_variables(self, store: Any) -> None:
        for name, weight in self.tuned_weights([key.replace("|", "/") for key in list(store.keys())]).items():
            weight.assign(store[name.replace("/", "|")])

    def _by_name(self) -> dict[str, keras.Variable]:
        parts = {"image_tower": self.image_tower, "box_head": self.box_head, "class_head": self.class_head}
        return {f"backbone/{name}/{own.name}": own for name, part in parts.items() if part for own in part.weights}

    def _tower(self) -> owlvit.ImageTower:
        if self.image_tower is None:
            with tf.init_scope():
                self.image_tower = owlvit.ImageTower(self._files, self._image_size)
            self.image_tower.trainable = self.trainable
        return self.image_tower
