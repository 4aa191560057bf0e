"""OWL-ViT (Minderer et al. 2022) in Keras: two towers, a box head and a class head."""

import functools
from pathlib import Path
from typing import Any, TypedDict

import numpy as np
import tensorflow as tf
from keras import ops

from tfcount.backbones import hub
from tfcount.backbones.checkpoint import Checkpoint, PretrainedLayer, add_weight
from tfcount.backbones.transformer import ImageTransformer, LayerNorm, Linear, TextTransformer
from tfcount.configuration.schema import Config
from tfcount.errors import TfcountError
from tfcount.types import Tensor

FILES = ("config.json", "merges.txt", "vocab.json", "model.safetensors")

_PIXEL_MEAN = 255 * np.array([0.48145466, 0.4578275, 0.40821073], np.float32)
_PIXEL_STD = 255 * np.array([0.26862954, 0.26130258, 0.27577711], np.float32)


class ClassEmbeddings(TypedDict):
    """What `class_logits` needs of each patch."""

    embeddings: Tensor  # (B, patches, Q), of unit length
    shift: Tensor  # (B, patches, 1)
    scale: Tensor  # (B, patches, 1)


def fetch(config: Config, backbone_dir: Path | None = None) -> Checkpoint:
    return Checkpoint(hub.fetch(config.backbone, config.backbone_revision, FILES, backbone_dir))


def num_patches(checkpoint: Checkpoint, image_size: int) -> int:
    return _grid_sizes(checkpoint, image_size)[0] ** 2


def _grid_sizes(checkpoint: Checkpoint, image_size: int) -> tuple[int, int]:
    """Patches along one side: of our input, and of the input that the checkpoint was trained on."""
    shape = checkpoint.config["vision_config"]
    patch_size, trained_size = shape["patch_size"], shape["image_size"]
    if image_size % patch_size or not patch_size <= image_size <= trained_size:
        raise TfcountError(f"image_size must be a multiple of {patch_size}, up to {trained_size}, not {image_size}.")
    return image_size // patch_size, trained_size // patch_size


def _unit_length(vectors: Tensor) -> Tensor:
    return vectors / (ops.sqrt(ops.sum(ops.square(vectors), axis=-1, keepdims=True)) + 1e-6)


class ImageTower(PretrainedLayer):
    """Pixels in 0-255, `(B, image_size, image_size, 3)`, to a feature for each patch, `(B, patches, width)`.

    An input smaller than the checkpoint's takes the top left corner of the position embeddings, so that it looks
    like the padded images that OWL-ViT was trained on.
    """

    def __init__(self, checkpoint: Checkpoint, image_size: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        shape, name = checkpoint.config["vision_config"], "owlvit.vision_model"
        self.image_size, self.patch_size = image_size, shape["patch_size"]
        self.grid, trained_grid = _grid_sizes(checkpoint, image_size)
        width, epsilon = shape["hidden_size"], shape["layer_norm_eps"]
        self.width = width

        patch_kernel = checkpoint.array(f"{name}.embeddings.patch_embedding.weight")
        positions = checkpoint.array(f"{name}.embeddings.position_embedding.weight")
        patch_positions = positions[1:].reshape(trained_grid, trained_grid, width)[: self.grid, : self.grid]
        self.patch_kernel = add_weight(self, patch_kernel.transpose(2, 3, 1, 0).reshape(-1, width), "patch_kernel")
        self.patch_positions = add_weight(self, patch_positions.reshape(-1, width), "patch_positions")
        class_token = checkpoint.array(f"{name}.embeddings.class_embedding") + positions[0]
        self.class_token = add_weight(self, class_token, "class_token")
        self.input_norm = LayerNorm(checkpoint, f"{name}.pre_layernorm", epsilon)
        self.transformer = ImageTransformer(checkpoint, f"{name}.encoder", shape, self.grid**2 + 1)
        self.output_norm = LayerNorm(checkpoint, f"{name}.post_layernorm", epsilon)
        self.merged_norm = LayerNorm(checkpoint, "layer_norm", epsilon)
        self._compiled = functools.cache(functools.partial(tf.function, autograph=False, jit_compile=True))
        self.built = True

    def call(self, pixels: Tensor, xla: bool = False, precision: str = "float32") -> Tensor:
        """`xla` compiles it in parts, which is much quicker than as a whole. `precision` is `ImageTransformer`'s."""
        embed, merge = (self._compiled(part) if xla else part for part in (self._embed, self._merge))
        return merge(self.transformer(embed(pixels), xla=xla, precision=precision))

    def _embed(self, pixels: Tensor) -> Tensor:
        pixels = (ops.cast(pixels, self.compute_dtype) - _PIXEL_MEAN) / _PIXEL_STD
        rows = ops.reshape(pixels, (-1, self.grid, self.patch_size, self.grid, self.patch_size * 3))
        patches = ops.reshape(ops.transpose(rows, (0, 1, 3, 2, 4)), (-1, self.grid**2, self.patch_size**2 * 3))
        tokens = ops.matmul(patches, self.patch_kernel) + self.patch_positions
        tokens = ops.concatenate([ops.zeros_like(tokens[:, :1]) + self.class_token, tokens], axis=1)
        return self.input_norm(tokens)

    def _merge(self, tokens: Tensor) -> Tensor:
        tokens = self.output_norm(tokens)
        return self.merged_norm(tokens[:, 1:] * tokens[:, :1])


class TextTower(PretrainedLayer):
    """Token ids, `(B, T)`, to unit-length queries, `(B, query_width)`."""

    def __init__(self, checkpoint: Checkpoint, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        shape, name = checkpoint.config["text_config"], "owlvit.text_model"
        self.token_embeddings = checkpoint.weight(self, f"{name}.embeddings.token_embedding.weight")
        self.positions = checkpoint.weight(self, f"{name}.embeddings.position_embedding.weight")
        self.transformer = TextTransformer(checkpoint, f"{name}.encoder", shape)
        self.output_norm = LayerNorm(checkpoint, f"{name}.final_layer_norm", shape["layer_norm_eps"])
        self.projection = checkpoint.kernel(self, "owlvit.text_projection")
        self.built = True

    def call(self, token_ids: Tensor) -> Tensor:
        texts, places = _share_beginnings(tf.cast(token_ids, tf.int32))
        length = tf.shape(texts)[1]
        words = tf.gather(self.token_embeddings, tf.gather(tf.reshape(token_ids[:, :length], (-1,)), places))
        tokens = self.transformer(words + tf.gather(self.positions, places % length), texts, places)
        return _unit_length(tf.matmul(self.output_norm(tf.gather(tokens, texts[:, -1])), self.projection))


def _share_beginnings(token_ids: Tensor) -> tuple[Tensor, Tensor]:
    """`TextTransformer`'s `texts` and `places`. Attention is causal, so a token depends only on those before it.

    What follows a text's end token, which has the highest id, repeats that token.
    """
    ends = tf.argmax(token_ids, axis=1, output_type=tf.int32)
    position = tf.range(tf.maximum(tf.reduce_max(ends), 0) + 1)
    is_seen = position <= tf.minimum(position, ends[:, None])[..., None]
    beginnings = tf.where(is_seen, token_ids[:, None, : tf.size(position)], -1)
    distinct, texts = tf.raw_ops.UniqueV2(x=tf.reshape(beginnings, (-1, tf.size(position))), axis=[0])
    places = tf.math.unsorted_segment_min(tf.range(tf.size(texts)), texts, tf.shape(distinct)[0])
    return tf.reshape(texts, (-1, tf.size(position))), places


class BoxHead(PretrainedLayer):
    """Patch features to one box each, `(B, patches, 4)`: `[x0, y0, x1, y1]`, where the image spans 0-1. Not clipped."""

    def __init__(self, checkpoint: Checkpoint, image_size: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        grid, trained_grid = _grid_sizes(checkpoint, image_size)
        self.corner_scale = trained_grid / grid
        self.dense = [Linear(checkpoint, f"box_head.dense{index}") for index in range(3)]
        y, x = np.mgrid[1 : grid + 1, 1 : grid + 1].reshape(2, -1)
        prior = np.stack([x, y, np.ones_like(x), np.ones_like(y)], axis=-1) / trained_grid
        self.prior_logits = add_weight(self, np.log(prior + 1e-4) - np.log1p(-prior + 1e-4), "prior_logits")
        self.built = True

    def call(self, features: Tensor) -> Tensor:
        for dense in self.dense[:-1]:
            features = ops.gelu(dense(features), approximate=False)
        centre, size = ops.split(ops.sigmoid(self.dense[-1](features) + self.prior_logits), 2, axis=-1)
        return ops.concatenate([centre - size / 2, centre + size / 2], axis=-1) * self.corner_scale


class ClassHead(PretrainedLayer):
    """Turns patch features into `ClassEmbeddings`."""

    def __init__(self, checkpoint: Checkpoint, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.dense = Linear(checkpoint, "class_head.dense0", "class_head.logit_shift", "class_head.logit_scale")
        self.built = True

    def call(self, features: Tensor) -> ClassEmbeddings:
        outputs = self.dense(features)
        return {
            "embeddings": _unit_length(outputs[..., :-2]),
            "shift": outputs[..., -2:-1],
            "scale": ops.elu(outputs[..., -1:]) + 1,
        }


def class_logits(patches: ClassEmbeddings, queries: Tensor) -> Tensor:
    """How well each patch matches each query: the class head's output and `(B, Q, width)` to `(B, patches, Q)`."""
    cosines = ops.matmul(patches["embeddings"], ops.swapaxes(queries, -1, -2))
    return (cosines + patches["shift"]) * patches["scale"]
