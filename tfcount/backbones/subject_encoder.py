"""The question encoder: a subject's words to OWL-ViT queries."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from tfcount.backbones.checkpoint import Checkpoint
from tfcount.backbones.owlvit import TextTower
from tfcount.text.clip_tokenizer import ClipTokenizer
from tfcount.types import Tensor


class SubjectEncoder(keras.layers.Layer):
    """Strings `(B,)` to `(B, prompts, width)`: the text tower's query for each prompt, with the subject for "{}"."""

    def __init__(self, checkpoint: Checkpoint, prompts: Sequence[str], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.prompts = tuple(prompts)
        self.width = checkpoint.config["projection_dim"]
        self.tokenizer = ClipTokenizer(checkpoint.folder, checkpoint.config["text_config"]["max_position_embeddings"])
        self.tower = TextTower(checkpoint)
        self.built = True

    def call(self, subjects: Tensor) -> Tensor:
        filled = [before + subjects + after for before, after in (prompt.split("{}") for prompt in self.prompts)]
        queries = self.tower(self.tokenizer(tf.reshape(tf.stack(filled, axis=1), (-1,))))
        return tf.reshape(queries, (-1, len(self.prompts), self.width))

    def without_prompts(self, texts: Tensor) -> Tensor:
        """Returns `(B, width)`. It leaves a longer text all of the tower's few tokens."""
        return tf.ensure_shape(self.tower(self.tokenizer(texts)), (None, self.width))
