"""CLIP's transformer, which SigLIP, DINOv2 and both of OWL-ViT's towers use.

A block is a function of its weights, so it is traced and compiled once for all layers. That is most of a cold start.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import tensorflow as tf

from tfcount.backbones import rounded
from tfcount.backbones.checkpoint import Checkpoint, PretrainedLayer
from tfcount.types import Tensor

_MASKED = -1e9
# Each part of a block, with the names under which a checkpoint has it. Several are fused into one product.
_PARTS = {
    "attention_norm": ("layer_norm1",),
    "query_key_value": tuple(f"self_attn.{part}_proj" for part in "qkv"),
    "attention_output": ("self_attn.out_proj",),
    "mlp_norm": ("layer_norm2",),
    "expand": ("mlp.fc1",),
    "contract": ("mlp.fc2",),
}


def _quick_gelu(values: Tensor) -> Tensor:
    return values * tf.sigmoid(1.702 * values)


class Linear(PretrainedLayer):
    """A dense layer that starts from a checkpoint. Several `names` are fused into one product."""

    def __init__(self, checkpoint: Checkpoint, *names: str, **kwargs: Any) -> None:
        super().__init__(name="linear", **kwargs)
        self.kernel = checkpoint.kernel(self, *names)
        self.bias = checkpoint.weight(self, *(f"{name}.bias" for name in names))
        self.built = True

    def call(self, inputs: Tensor) -> Tensor:
        return tf.matmul(inputs, self.kernel) + self.bias


class LayerNorm(PretrainedLayer):
    """Layer normalisation that starts from a checkpoint."""

    def __init__(self, checkpoint: Checkpoint, name: str, epsilon: float, **kwargs: Any) -> None:
        super().__init__(name="norm", **kwargs)
        self.epsilon = epsilon
        self.scale = checkpoint.weight(self, f"{name}.weight")
        self.offset = checkpoint.weight(self, f"{name}.bias")
        self.built = True

    def call(self, inputs: Tensor) -> Tensor:
        return _normalize(inputs, self.epsilon, axis=-1) * self.scale + self.offset


class _Transformer(PretrainedLayer):
    """Pre-norm blocks of self-attention and an MLP. `shape` is one tower's section of the checkpoint's config.

    Kernels stay as the checkpoint has them, `(outputs, inputs)`, since transposing them would take a second at each
    start. Without XLA, a CPU multiplies by those up to five times faster when the tokens are columns.
    """

    def __init__(
        self,
        checkpoint: Checkpoint,
        name: str,
        shape: dict[str, Any],
        activation: Callable[[Tensor], Tensor] = _quick_gelu,
        **kwargs: Any,
    ) -> None:
        super().__init__(name="transformer", **kwargs)
        self._activation = activation
        self.width, self.heads = shape["hidden_size"], shape["num_attention_heads"]
        self.head_width, self.epsilon = self.width // self.heads, shape["layer_norm_eps"]
        self.blocks = [
            {
                f"{part}_{kind}": checkpoint.weight(self, *(f"{name}.layers.{index}.{own}.{kind}" for own in names))
                for part, names in _PARTS.items()
                for kind in ("weight", "bias")
            }
            for index in range(shape["num_hidden_layers"])
        ]
        self._graph = functools.cache(
            lambda xla: tf.function(functools.partial(self._block, xla), autograph=False, jit_compile=xla or None)
        )
        self.built = True

    def _run(self, blocks: Sequence[Mapping[str, Any]], tokens: Tensor, xla: bool, *others: Tensor) -> Tensor:
        """`(tokens, width)` to the same. `others` go to `_attend`."""
        tokens = tokens if xla else tf.transpose(tokens)
        for weights in blocks:
            tokens = self._graph(xla)(tokens, _tensors(weights), *others)
        return tokens if xla else tf.transpose(tokens)

    def _block(self, as_rows: bool, tokens: Tensor, weights: dict[str, Tensor], *others: Tensor) -> Tensor:
        def vector(name: str) -> Tensor:
            return weights[name] if as_rows else weights[name][:, None]

        def dense(inputs: Tensor, part: str) -> Tensor:
            kernel = weights[f"{part}_weight"]
            return (rounded.product(inputs, kernel) if as_rows else tf.matmul(kernel, inputs)) + vector(f"{part}_bias")

        def normalized(inputs: Tensor, part: str) -> Tensor:
            return _normalize(inputs, self.epsilon, int(as_rows)) * vector(f"{part}_weight") + vector(f"{part}_bias")

        turned: Callable[[Tensor], Tensor] = tf.identity if as_rows else tf.transpose
        projected = dense(normalized(tokens, "attention_norm"), "query_key_value")
        tokens += dense(turned(self._attend(turned(projected), as_rows, *others)), "attention_output")
        hidden = dense(normalized(tokens, "mlp_norm"), "expand")
        return tokens + dense(self._activation(hidden), "contract")

    def _attend(self, projected: Tensor, xla: bool, *others: Tensor) -> Tensor:
        """Each token's query, key and value, `(tokens, 3 * width)`, to what it attends to, `(tokens, width)`."""
        raise NotImplementedError

    def _attend_in_sequences(
        self, projected: Tensor, xla: bool, length: int | Tensor, mask: Tensor | None = None
    ) -> Tensor:
        projected = tf.reshape(projected, (-1, length, 3, self.heads, self.head_width))
        query, key, value = tf.unstack(tf.transpose(projected, (2, 0, 3, 1, 4)), num=3)
        logits = tf.matmul(query * self.head_width**-0.5, key, transpose_b=True)
        logits = logits if mask is None else logits + mask
        if xla:  # Dividing after the product saves a pass over all pairs of tokens.
            weights = tf.exp(logits - tf.stop_gradient(tf.reduce_max(logits, -1, keepdims=True)))
            attended = tf.matmul(weights, value) / tf.reduce_sum(weights, -1, keepdims=True)
        else:
            attended = tf.matmul(tf.nn.softmax(logits), value)
        return tf.reshape(tf.transpose(attended, (0, 2, 1, 3)), (-1, self.width))


class ImageTransformer(_Transformer):
    """`(B, length, width)` to the same.

    `xla` compiles the block, anew for each batch size. So does any `precision` but float32, to which the dense
    layers' factors are rounded. That takes the weights as they are at its first call, and has no gradient.
    """

    def __init__(self, checkpoint: Checkpoint, name: str, shape: dict[str, Any], length: int, **kwargs: Any) -> None:
        super().__init__(checkpoint, name, shape, **kwargs)
        self.length = length
        self._rounded_blocks = functools.cache(self._round)

    def call(
        self, tokens: Tensor, xla: bool = False, precision: str = "float32", blocks: slice | None = None
    ) -> Tensor:
        is_rounded = precision != "float32"
        weights = list(self._rounded_blocks(precision) if is_rounded else self.blocks)[blocks or slice(None)]
        tokens = self._run(weights, tf.reshape(tokens, (-1, self.width)), xla or is_rounded)
        return tf.reshape(tokens, (-1, self.length, self.width))

    def forget_rounded(self) -> None:
        self._rounded_blocks.cache_clear()

    def _round(self, precision: str) -> list[dict[str, Any]]:
        @tf.function(autograph=False, jit_compile=True)
        def kernels(weights: dict[str, Tensor]) -> dict[str, Any]:
            return {name: rounded.kernel(own, precision) for name, own in weights.items() if own.shape.rank == 2}

        as_variable = functools.partial(tf.Variable, trainable=False)  # An export would put a tensor into its graph.
        with tf.init_scope():
            return [{**own, **tf.nest.map_structure(as_variable, kernels(_tensors(own)))} for own in self.blocks]

    def _attend(self, projected: Tensor, xla: bool, *others: Tensor) -> Tensor:
        return self._attend_in_sequences(projected, xla, self.length)


class TextTransformer(_Transformer):
    """Causal attention over texts that may share tokens, as those with a common beginning do.

    Call arguments:
        tokens: `(P, width)`, each distinct token once. The result has this shape.
        texts: `(B, T)`, each text as rows of `tokens`.
        places: `(P,)`, the first place of each token in the flattened `texts`.
    """

    def call(self, tokens: Tensor, texts: Tensor, places: Tensor) -> Tensor:
        position = tf.range(tf.shape(texts)[1])
        mask = tf.where(position[:, None] >= position, 0.0, _MASKED)
        return self._run(self.blocks, tokens, False, texts, places, mask)

    def _attend(self, projected: Tensor, xla: bool, *others: Tensor) -> Tensor:
        texts, places, mask = others
        attended = self._attend_in_sequences(tf.gather(projected, texts), xla, tf.shape(texts)[1], mask)
        return tf.gather(attended, places)


def _tensors(weights: Mapping[str, Any]) -> Any:
    return tf.nest.map_structure(tf.convert_to_tensor, dict(weights))


def _normalize(inputs: Tensor, epsilon: float, axis: int) -> Tensor:
    centred = inputs - tf.reduce_mean(inputs, axis, keepdims=True)
    return centred * tf.math.rsqrt(tf.reduce_mean(tf.square(centred), axis, keepdims=True) + epsilon)
