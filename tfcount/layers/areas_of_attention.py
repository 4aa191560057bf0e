"""The Areas of Attention decoder (Pedersoli, Lucas, Schmid and Verbeek 2017, Eq. 1-5)."""

from typing import Any, TypeAlias

import keras
from keras import ops

from tfcount.layers import joint_softmax, recurrence
from tfcount.layers.masking import mask_or_all, zero_padding
from tfcount.layers.products import Product, Uses
from tfcount.types import Shape, Tensor

FEEDBACKS = ("none", "conditional", "marginal")

# Each image's own matrices, by the name of the product with them, and whether that transposes them
_PER_IMAGE = {
    "over_regions": ("pair_factors", False),
    "over_words": ("pair_factors", True),
    "to_regions": ("state_keys", True),
    "word_to_regions": ("word_keys", True),
    "pool": ("features", False),
}

# What stays the same from one word of a caption to the next
Context: TypeAlias = dict[str, Any]


@keras.saving.register_keras_serializable(package="tfcount")
class AreasOfAttention(keras.layers.Layer):
    """A GRU that predicts each word of a caption together with the region that it comes from.

    The state `h` starts from the image code. With word embeddings `W` and region features `R`:

        p(w, r | h) ~ exp(W_w theta_wh h + W_w theta_wr R_r + R_r theta_rh h + W_w theta_w + R_r theta_r)
        v = sum_r p(r | h) R_r
        h' = GRU(h, [W_w, v])

    There is no start token, and nothing to shift: position t of the outputs predicts `token_ids[:, t]` from the tokens
    before it. So train it with `SparseCategoricalCrossentropy(from_logits=True)` against `token_ids` themselves.

    Args:
        vocabulary_size: The number of words, V.
        units: Width of the state and of the word embeddings.
        word_region: Whether to score words against regions, `theta_wr`.
        region_state: Whether to score regions against the state, `theta_rh`.
        feedback: The attention that gives `v`: "marginal" is `p(r | h)`, "conditional" is `p(r | w, h)` for the word
            just chosen, and "none" (or None) leaves `v` out. With that and neither score, this is the paper's baseline.
        dropout: On the GRU's inputs and on its output. Each caption keeps its masks from word to word.
        seed: Seeds the dropout.

    Call arguments:
        token_ids: `(B, T)`. Or `(B, C, T)` for C captions of each image, which then share the work on its regions,
            and every output has that axis too.
        features: `(B, N, D)`.
        image_code: `(B, K)`.
        region_mask: Optional `(B, N)`.

    Returns a dict, in float32:
        word_log_probs: `(B, T, V)`, `log p(w | h)`.
        attention: `(B, T, N)`, `p(r | h)`.
        word_attention: `(B, T, N)`, `p(r | w, h)` for the word in `token_ids`: where that word came from.

    To generate, call `start`, and then `predict` and `advance` in turn.

    >>> outputs = AreasOfAttention(100, 16)(np.ones((2, 7), "int32"), np.ones((2, 49, 8)), np.ones((2, 32)))
    >>> outputs["word_log_probs"].shape, outputs["attention"].shape
    (TensorShape([2, 7, 100]), TensorShape([2, 7, 49]))
    """

    def __init__(
        self,
        vocabulary_size: int,
        units: int = 512,
        word_region: bool = True,
        region_state: bool = True,
        feedback: str | None = "marginal",
        dropout: float = 0.0,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        for name, value in (("vocabulary_size", vocabulary_size), ("units", units)):
            if value < 1:
                raise ValueError(f"{name} must be at least 1, not {value}.")
        if (feedback or "none") not in FEEDBACKS:
            raise ValueError(f"feedback must be one of {FEEDBACKS}, not {feedback!r}.")
        if not 0 <= dropout < 1:
            raise ValueError(f"dropout must be at least 0 and below 1, not {dropout}.")
        self.vocabulary_size, self.units, self.dropout, self.seed = vocabulary_size, units, dropout, seed
        self.word_region, self.region_state, self.feedback = word_region, region_state, feedback or "none"
        self.seed_generator = keras.random.SeedGenerator(seed)
        self.to_state = keras.layers.Dense(units, "tanh", dtype=self.dtype_policy, name="to_state")
        self.gru = recurrence.GRU(units, dtype=self.dtype_policy, name="gru")

    def build(self, token_ids_shape: Shape, features_shape: Shape, image_code_shape: Shape) -> None:
        if len(token_ids_shape) not in (2, 3):
            raise ValueError(f"token_ids must be (batch, tokens) or (batch, captions, tokens), not {token_ids_shape}.")
        if len(features_shape) != 3 or len(image_code_shape) != 2:
            raise ValueError(
                "features must be (batch, regions, width) and image_code (batch, width), "
                f"not {features_shape} and {image_code_shape}."
            )
        units, width = self.units, features_shape[-1] or 0
        initializer = keras.initializers.RandomNormal(stddev=units**-0.5)
        self.embeddings = self.add_weight((self.vocabulary_size, units), initializer, name="embeddings")
        self.theta_wh = self.add_weight((units, units), name="theta_wh")
        self.theta_w = self.add_weight((units,), "zeros", name="theta_w")
        if self.word_region:
            self.theta_wr = self.add_weight((width, units), name="theta_wr")
        if self.region_state:
            self.theta_rh = self.add_weight((width, units), name="theta_rh")
        if self.has_attention:
            self.theta_r = self.add_weight((width, 1), "zeros", name="theta_r")
        self.to_state.build(image_code_shape)
        self.gru.build((None, units + width * (self.feedback != "none")))

    @property
    def has_attention(self) -> bool:
        """False for the baseline, which never looks at a region."""
        return bool(self.word_region or self.region_state or self.feedback != "none")

    def call(
        self,
        token_ids: Tensor,
        features: Tensor,
        image_code: Tensor,
        region_mask: Tensor | None = None,
        training: bool | None = None,
    ) -> dict[str, Tensor]:
        is_single = len(token_ids.shape) == 2
        token_ids = ops.cast(token_ids[:, None] if is_single else token_ids, "int32")
        steps = token_ids.shape[-1] if training else None
        context, state = self.start(features, image_code, region_mask, ops.shape(token_ids)[1], training, steps)
        all_at_once = self._with_products({n: v for n, v in context.items() if not callable(v)}, few_rows=False)
        context = context if steps else all_at_once

        def step(state: Tensor, embedded: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
            """Only what feeds the next state. The rest is quicker for all positions at once."""
            scores = {"output": state * context["output_mask"] if "output_mask" in context else state}
            if self.feedback != "none":
                scores["region_scores"] = self._region_scores(context, scores["output"])
            if self.feedback == "marginal" and self.word_region:
                scores["word_scores"] = self._word_scores(context, scores["output"])
            if self.feedback == "marginal":
                scores["attention"] = self._attention(context, scores)
            return self._advance(context, state, scores, embedded), scores

        embedded = self._embed(token_ids)
        stacked = recurrence.scan(step, state, ops.moveaxis(embedded, 2, 0))
        shape = ops.shape(token_ids)
        scores = {n: ops.reshape(v, (shape[0], shape[1] * shape[2], ops.shape(v)[-1])) for n, v in stacked.items()}
        prediction = self._predict(all_at_once, scores)
        outputs = {name: ops.reshape(v, (*shape, ops.shape(v)[-1])) for name, v in prediction.items()}
        outputs["word_attention"] = self._word_attention(all_at_once, outputs.pop("region_scores"), embedded)
        return {name: value[:, 0] for name, value in outputs.items()} if is_single else outputs

    def start(
        self,
        features: Tensor,
        image_code: Tensor,
        region_mask: Tensor | None = None,
        captions: int | Tensor = 1,
        training: bool | None = None,
        steps: int | None = None,
    ) -> tuple[Context, Tensor]:
        """Returns the context, and the first state of each image's `captions`, `(B, C, units)`.

        The context is a dict of tensors. A Python loop of at most `steps` words is differentiated faster if it gives
        that number, and the context then serves only that one loop.
        """
        mask = mask_or_all(region_mask, features)
        features = zero_padding(ops.cast(features, self.compute_dtype), mask)
        mask = mask | ~ops.any(mask, axis=-1, keepdims=True)  # An image without regions attends to zeros.
        context = {"features": features, "region_bias": ops.where(mask, 0.0, joint_softmax.EXCLUDED)[:, None]}
        context["word_columns"] = self._cast(ops.transpose(self.embeddings))
        if self.has_attention:
            context["region_bias"] += _float32(ops.swapaxes(self._project(features, self.theta_r), 1, 2))
        if self.region_state:
            context["state_keys"] = self._project(features, self.theta_rh) * self.units**-0.5  # Or it starts saturated
        if self.word_region:
            context["word_keys"] = self._project(features, self.theta_wr)
            pair_scores = _float32(ops.matmul(context["word_keys"], context["word_columns"]))
            context["word_bias"], context["pair_factors"] = joint_softmax.pair_factors(pair_scores, mask)
        state = ops.tile(self.to_state(image_code)[:, None], (1, captions, 1))
        if training and self.dropout:
            for name, width in (("input_mask", self.gru.input_kernel.shape[0]), ("output_mask", self.units)):
                ones = ops.ones((*ops.shape(state)[:2], width), self.compute_dtype)
                context[name] = keras.random.dropout(ones, self.dropout, seed=self.seed_generator)
        return self._with_products(context, [ops.shape(state)[:2]] * steps) if steps else context, state

    def predict(self, context: Context, state: Tensor) -> dict[str, Tensor]:
        """The next word's `word_log_probs (B, C, V)`, `attention (B, C, N)` and `region_scores (B, C, N)`."""
        output = state * context["output_mask"] if "output_mask" in context else state
        return self._predict(self._with_products(context), {"output": output})

    def advance(self, context: Context, state: Tensor, prediction: dict[str, Tensor], words: Tensor) -> Tensor:
        """The state after `words (B, C)`, given what `predict` returned for `state`."""
        return self._advance(self._with_products(context), state, prediction, self._embed(words))

    def word_attention(self, context: Context, region_scores: Tensor, words: Tensor) -> Tensor:
        """`p(r | w, h)`, `(B, ..., N)`, for `words (B, ...)` and the `region_scores` that they were chosen with."""
        return self._word_attention(self._with_products(context), region_scores, self._embed(words))

    def _with_products(self, context: Context, uses: Uses = None, few_rows: bool = True) -> Context:
        """Adds functions that multiply by the large matrices that every word meets, unless it has them."""
        if "next_state" in context:
            return context
        to_query = Product(self._cast(self.theta_wh), uses=uses)
        to_scores, bias = Product(context["word_columns"], uses=uses), self._cast(self.theta_w)
        products: dict[str, Any] = {"to_words": lambda output: to_scores(to_query(output) + bias)}
        for name, (matrix, transposed) in _PER_IMAGE.items():
            if matrix in context:
                products[name] = Product(context[matrix], transposed, uses, few_rows)
        return {**context, **products, "next_state": self.gru.updater(uses)}

    def _predict(self, context: Context, scores: dict[str, Tensor]) -> dict[str, Tensor]:
        """`scores` has the GRU's `output`, and whatever is known of the rest."""
        if "region_scores" not in scores:
            scores["region_scores"] = self._region_scores(context, scores["output"])
        if "word_scores" not in scores:
            scores["word_scores"] = self._word_scores(context, scores["output"])
        words, regions = scores["word_scores"], scores["region_scores"]
        return {
            "word_log_probs": joint_softmax.word_log_probs(words, regions, context.get("over_regions")),
            "attention": scores["attention"] if "attention" in scores else self._attention(context, scores),
            "region_scores": regions,
        }

    def _word_scores(self, context: Context, output: Tensor) -> Tensor:
        scores = _float32(context["to_words"](output))
        return scores + context["word_bias"] if self.word_region else scores

    def _region_scores(self, context: Context, output: Tensor) -> Tensor:
        if self.region_state:
            return context["region_bias"] + _float32(context["to_regions"](output))
        return ops.tile(context["region_bias"], (1, ops.shape(output)[1], 1))

    def _attention(self, context: Context, scores: dict[str, Tensor]) -> Tensor:
        if self.word_region:
            return joint_softmax.attention(scores["word_scores"], scores["region_scores"], context["over_words"])
        return ops.softmax(scores["region_scores"])

    def _advance(self, context: Context, state: Tensor, scores: dict[str, Tensor], embedded: Tensor) -> Tensor:
        inputs = embedded * self.units**0.5  # To unit variance, which is too much for scoring
        if self.feedback != "none":
            is_marginal = self.feedback == "marginal"
            seen = (
                scores["attention"] if is_marginal else self._word_attention(context, scores["region_scores"], embedded)
            )
            inputs = ops.concatenate([inputs, context["pool"](self._cast(seen))], axis=-1)
        return context["next_state"](inputs * context["input_mask"] if "input_mask" in context else inputs, state)

    def _word_attention(self, context: Context, region_scores: Tensor, embedded: Tensor) -> Tensor:
        if self.word_region:
            region_scores = region_scores + _float32(context["word_to_regions"](embedded))
        return ops.softmax(region_scores)

    def _embed(self, words: Tensor) -> Tensor:
        return self._cast(ops.take(self.embeddings, words, axis=0))

    def _project(self, inputs: Tensor, kernel: keras.Variable) -> Tensor:
        return ops.matmul(inputs, self._cast(kernel))

    def _cast(self, value: Tensor) -> Tensor:
        """Keras casts weights to the compute type only inside `call`, and generation runs outside it."""
        return ops.cast(value, self.compute_dtype)

    def compute_output_spec(self, token_ids: Tensor, features: Tensor, *args: Any, **kwargs: Any) -> dict[str, Any]:
        regions = features.shape[1]
        widths = {"word_log_probs": self.vocabulary_size, "attention": regions, "word_attention": regions}
        return {name: keras.KerasTensor((*token_ids.shape, width), "float32") for name, width in widths.items()}

    def get_config(self) -> dict[str, Any]:
        names = ("vocabulary_size", "units", "word_region", "region_state", "feedback", "dropout", "seed")
        return {**super().get_config(), **{name: getattr(self, name) for name in names}}


def _float32(value: Tensor) -> Tensor:
    return ops.cast(value, "float32")
