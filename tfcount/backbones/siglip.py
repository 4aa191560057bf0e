"""SigLIP's two towers (Zhai et al. 2023) in Keras."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfcount.backbones.checkpoint import Checkpoint, add_weight
from tfcount.backbones.transformer import ImageTransformer, LayerNorm, Linear
from tfcount.errors import TfcountError
from tfcount.text.unigram_tokenizer import UnigramTokenizer
from tfcount.types import Encoding, Tensor

# A checkpoint's config leaves out the values that are those of the base model.
_BASE = {"hidden_size": 768, "num_attention_heads": 12, "num_hidden_layers": 12, "layer_norm_eps": 1e-6}


def _gelu(values: Tensor) -> Tensor:
    return tf.nn.gelu(values, approximate=True)


class SiglipTower(keras.layers.Layer):
    """Turns pixels in 0-255, `(B, image_size, image_size, 3)`, into a map of patches and the image's embedding."""

    def __init__(self, checkpoint: Checkpoint, image_size: int, **kwargs: Any) -> None:
        super().__init__(name="siglip", **kwargs)
        shape, name = _BASE | checkpoint.config["vision_config"], "vision_model"
        kernel = checkpoint.array(f"{name}.embeddings.patch_embedding.weight")
        self.width, self.patch_size, self.heads = kernel.shape[0], kernel.shape[-1], shape["num_attention_heads"]
        if image_size % self.patch_size:
            raise TfcountError(f"image_size must be a multiple of {self.patch_size}, not {image_size}.")
        self.grid, epsilon = image_size // self.patch_size, shape["layer_norm_eps"]
        positions = _resized(checkpoint.array(f"{name}.embeddings.position_embedding.weight"), self.grid)
        self.patch_kernel = add_weight(self, kernel.transpose(2, 3, 1, 0).reshape(-1, self.width), "patch_kernel")
        biases = positions + checkpoint.array(f"{name}.embeddings.patch_embedding.bias")
        self.patch_biases = add_weight(self, biases, "patch_biases")
        self.transformer = ImageTransformer(checkpoint, f"{name}.encoder", shape, self.grid**2, activation=_gelu)
        self.output_norm = LayerNorm(checkpoint, f"{name}.post_layernorm", epsilon)

        # One learned query attends to the patches. It is the same for every image, so it is projected here.
        kernels = checkpoint.array(f"{name}.head.attention.in_proj_weight").T
        biases = checkpoint.array(f"{name}.head.attention.in_proj_bias")
        query = checkpoint.array(f"{name}.head.probe")[0, 0] @ kernels[:, : self.width] + biases[: self.width]
        self.query = add_weight(self, query.reshape(self.heads, -1) * (self.width / self.heads) ** -0.5, "query")
        self.key_value_kernel = add_weight(self, kernels[:, self.width :], "key_value_kernel")
        self.key_value_bias = add_weight(self, biases[self.width :], "key_value_bias")
        self.attention_output = Linear(checkpoint, f"{name}.head.attention.out_proj")
        self.mlp_norm = LayerNorm(checkpoint, f"{name}.head.layernorm", epsilon)
        self.expand, self.contract = (Linear(checkpoint, f"{name}.head.mlp.fc{index}") for index in (1, 2))
        self.built = True

    def call(self, pixels: Tensor, xla: bool = False, precision: str = "float32") -> Encoding:
        """`xla` and `precision` are `ImageTransformer`'s."""
        rows = tf.reshape(pixels / 127.5 - 1, (-1, self.grid, self.patch_size, self.grid, self.patch_size * 3))
        patches = tf.reshape(tf.transpose(rows, (0, 1, 3, 2, 4)), (-1, self.grid**2, self.patch_size**2 * 3))
        tokens = tf.matmul(patches, self.patch_kernel) + self.patch_biases
        tokens = self.output_norm(self.transformer(tokens, xla=xla, precision=precision))
        return {
            "feature_map": tf.reshape(tokens, (-1, self.grid, self.grid, self.width)),
            "image_code": self._pool(tokens),
        }

    def to_embedding(self, patches: Tensor) -> Tensor:
        """Projects patches `(B, N, width)` as the pooling does, so that a text vector can score each of them."""
        return self.attention_output(tf.matmul(patches, self.key_value_kernel[:, self.width :]))

    def _pool(self, tokens: Tensor) -> Tensor:
        projected = tf.matmul(tokens, self.key_value_kernel) + self.key_value_bias
        keys, values = tf.unstack(tf.reshape(projected, (-1, self.grid**2, 2, *self.query.shape)), axis=2)
        attention = tf.nn.softmax(tf.reduce_sum(keys * self.query, axis=-1, keepdims=True), axis=1)
        pooled = self.attention_output(tf.reshape(tf.reduce_sum(attention * values, axis=1), (-1, self.width)))
        return pooled + self.contract(_gelu(self.expand(self.mlp_norm(pooled))))


class SiglipText(keras.layers.Layer):
    """Turns one string into `(width + 1,)`. With an image's unit embedding and a 1, its product is their logit."""

    def __init__(self, checkpoint: Checkpoint, **kwargs: Any) -> None:
        super().__init__(name="siglip_text", **kwargs)
        shape, name = _BASE | checkpoint.config["text_config"], "text_model"
        self.token_embeddings = checkpoint.weight(self, f"{name}.embeddings.token_embedding.weight")
        self.positions = checkpoint.weight(self, f"{name}.embeddings.position_embedding.weight")
        self.tokenizer = UnigramTokenizer(checkpoint.folder, length := self.positions.shape[0])
        self.transformer = ImageTransformer(checkpoint, f"{name}.encoder", shape, length, activation=_gelu)
        self.output_norm = LayerNorm(checkpoint, f"{name}.final_layer_norm", shape["layer_norm_eps"])
        self.projection = Linear(checkpoint, f"{name}.head")
        self._scale, self._bias = np.exp(checkpoint.array("logit_scale")), checkpoint.array("logit_bias")
        self.built = True

    def call(self, text: Tensor) -> Tensor:
        tokens = self.transformer((tf.gather(self.token_embeddings, self.tokenizer(text)) + self.positions)[None])
        embedding = tf.math.l2_normalize(self.projection(self.output_norm(tokens[:, -1]))[0])
        return tf.concat([embedding * self._scale, self._bias], axis=0)


def _resized(positions: np.ndarray, grid: int) -> np.ndarray:
    """Interpolates the position embeddings for an input of another size than the checkpoint's."""
    if (side := round(len(positions) ** 0.5)) == grid:
        return positions
    return tf.image.resize(positions.reshape(side, side, -1), (grid, grid), "bicubic").numpy().reshape(grid**2, -1)
