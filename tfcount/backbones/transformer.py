"""CLIP's transformer, which both of OWL-ViT's towers use."""

from typing import Any

import keras
from keras import ops

from tfcount._types import Tensor
from tfcount.backbones.checkpoint import Checkpoint

_MASKED = -1e9


class Linear(keras.layers.Layer):
    """A dense layer that starts from a checkpoint. Several `names` are fused into one product."""

    def __init__(self, checkpoint: Checkpoint, *names: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.kernel = checkpoint.kernel(self, *names)
        self.bias = checkpoint.weight(self, *(f"{name}.bias" for name in names))
        self.built = True

    def call(self, inputs: Tensor) -> Tensor:
        return ops.matmul(inputs, self.kernel) + self.bias


class LayerNorm(keras.layers.Layer):
    """Layer normalisation that starts from a checkpoint."""

    def __init__(self, checkpoint: Checkpoint, name: str, epsilon: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.epsilon = epsilon
        self.scale = checkpoint.weight(self, f"{name}.weight")
        self.offset = checkpoint.weight(self, f"{name}.bias")
        self.built = True

    def call(self, inputs: Tensor) -> Tensor:
        centred = inputs - ops.mean(inputs, axis=-1, keepdims=True)
        variance = ops.mean(ops.square(centred), axis=-1, keepdims=True)
        return centred * ops.rsqrt(variance + self.epsilon) * self.scale + self.offset


class Block(keras.layers.Layer):
    """Pre-norm self-attention and MLP. Shapes: `(B, T, width)` to the same."""

    def __init__(self, checkpoint: Checkpoint, name: str, shape: dict[str, Any], causal: bool, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.causal = causal
        self.width, self.heads = shape["hidden_size"], shape["num_attention_heads"]
        self.attention_norm = LayerNorm(checkpoint, f"{name}.layer_norm1", shape["layer_norm_eps"])
        self.query_key_value = Linear(checkpoint, *(f"{name}.self_attn.{part}_proj" for part in "qkv"))
        self.attention_output = Linear(checkpoint, f"{name}.self_attn.out_proj")
        self.mlp_norm = LayerNorm(checkpoint, f"{name}.layer_norm2", shape["layer_norm_eps"])
        self.expand = Linear(checkpoint, f"{name}.mlp.fc1")
        self.contract = Linear(checkpoint, f"{name}.mlp.fc2")
        self.built = True

    def call(self, tokens: Tensor) -> Tensor:
        tokens = tokens + self._attend(self.attention_norm(tokens))
        hidden = self.expand(self.mlp_norm(tokens))
        return tokens + self.contract(hidden * ops.sigmoid(1.702 * hidden))  # CLIP's "quick GELU"

    def _attend(self, tokens: Tensor) -> Tensor:
        length, head_width = ops.shape(tokens)[1], self.width // self.heads
        projected = ops.reshape(self.query_key_value(tokens), (-1, length, 3, self.heads, head_width))
        query, key, value = ops.unstack(ops.transpose(projected, (2, 0, 3, 1, 4)), num=3)
        logits = ops.einsum("bhqd,bhkd->bhqk", query * head_width**-0.5, key)
        if self.causal:
            position = ops.arange(length)
            logits = ops.where(position[:, None] >= position[None, :], logits, _MASKED)
        attended = ops.transpose(ops.matmul(ops.softmax(logits), value), (0, 2, 1, 3))
        return self.attention_output(ops.reshape(attended, (-1, length, self.width)))


class Transformer(keras.layers.Layer):
    """A stack of blocks. `shape` is one tower's section of the checkpoint's `config.json`."""

    def __init__(self, checkpoint: Checkpoint, name: str, shape: dict[str, Any], causal: bool, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.blocks = [
            Block(checkpoint, f"{name}.layers.{index}", shape, causal) for index in range(shape["num_hidden_layers"])
        ]
        self.built = True

    def call(self, tokens: Tensor) -> Tensor:
        for block in self.blocks:
            tokens = block(tokens)
        return tokens
