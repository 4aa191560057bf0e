"""The Interpretable RL Counter (Trott, Xiong and Socher 2018, section 4.3)."""

from typing import Any

import keras
from keras import ops

from tfcount.layers import selection
from tfcount.layers.interactions import Interactions
from tfcount.layers.masking import mask_or_all, zero_padding
from tfcount.types import Shape, Tensor


@keras.saving.register_keras_serializable(package="tfcount")
class IRLC(keras.layers.Layer):
    """Counts by picking regions one at a time, until stopping looks better than any that is left.

    Each region starts with the logit `kappa = W s + b`, and competes with a learned stop logit `zeta`. Picking
    region i rules it out, and adds row i of the interactions to the other logits:

        rho_ij = MLP([W q, cos(v_i, v_j), b_i, b_j, IoU_ij, O_ij, O_ji, pair_features_ij])

    Train it on counts alone, with `tfcount.losses.IRLCLoss` on the `rollouts` output.

    Args:
        max_count: The most regions to count.
        samples: How many rollouts to sample per example in training.
        interaction_units: Width of the interaction MLP.
        seed: Seeds the sampling.

    Call arguments (an optional input that is left out drops out of `rho`):
        scores: `(B, N, S)`, as from `RegionScorer`.
        question: Optional `(B, Q)`.
        features: Optional `(B, N, D)`.
        boxes: Optional `(B, N, 4)`.
        region_mask: Optional `(B, N)`.
        pair_features: Optional `(B, N, N, P)`.
        max_count: Optional int that replaces the limit for this call.
        interacting: Optional bool `(B, N, N)`. `rho` is 0 where it is false.

    Returns a dict. All but `rollouts` describes the greedy pass, also in training.
        count: int32 `(B,)`.
        weights: `(B, N)`, 1 for the regions counted and 0 for the rest.
        indices: int32 `(B, max_count)`, the regions in the order counted, padded with -1.
        confidences: `(B, max_count)`, each pick's `sigmoid(kappa - zeta)` when it was made, padded with 0.
        capped: bool `(B,)`, true where the limit, and not the stop logit, ended the count.
        logits: `(B, N + 1)`, `kappa` before the first pick, then `zeta`.
        interactions: `(B, N, N)`, `rho`.
        rollouts: `(B, 1 + samples, 4)`, the count, log-probability, entropy and interaction penalty of the greedy
            pass, then of each sample. Outside training nothing is sampled, and each row repeats the greedy pass.

    >>> outputs = IRLC(max_count=5)(np.ones((2, 36, 8)), boxes=np.zeros((2, 36, 4)))
    >>> outputs["count"].shape, outputs["indices"].shape
    (TensorShape([2]), TensorShape([2, 5]))
    """

    def __init__(
        self, max_count: int = 20, samples: int = 5, interaction_units: int = 32, seed: int | None = None, **kwargs: Any
    ) -> None:
        kwargs.setdefault("autocast", False)  # Half precision is too coarse for boxes.
        super().__init__(**kwargs)
        for name, value in (("max_count", max_count), ("samples", samples), ("interaction_units", interaction_units)):
            if value < 1:
                raise ValueError(f"{name} must be at least 1, not {value}.")
        self.max_count, self.samples, self.interaction_units, self.seed = max_count, samples, interaction_units, seed
        self.seed_generator = keras.random.SeedGenerator(seed)
        self.to_logit = keras.layers.Dense(1, dtype=self.dtype_policy, name="to_logit")
        self.interactions = Interactions(interaction_units, dtype=self.dtype_policy, name="interactions")

    def build(
        self,
        scores_shape: Shape,
        question_shape: Shape | None = None,
        features_shape: Shape | None = None,
        boxes_shape: Shape | None = None,
        pair_features_shape: Shape | None = None,
    ) -> None:
        if len(scores_shape) != 3:
            raise ValueError(f"scores must be (batch, regions, units), not {scores_shape}.")
        if boxes_shape is not None and (len(boxes_shape) != 3 or boxes_shape[-1] != 4):
            raise ValueError(f"boxes must be (batch, regions, 4), not {boxes_shape}.")
        self.to_logit.build(scores_shape)
        self.interactions.build(question_shape, features_shape, boxes_shape, pair_features_shape)
        # With a stop logit of 0 among N others, the first samples would count almost everything.
        self.stop_logit = self.add_weight(
            shape=(), initializer=keras.initializers.Constant(2.0), autocast=False, name="stop_logit"
        )

    def call(
        self,
        scores: Tensor,
        question: Tensor | None = None,
        features: Tensor | None = None,
        boxes: Tensor | None = None,
        region_mask: Tensor | None = None,
        pair_features: Tensor | None = None,
        max_count: int | None = None,
        training: bool | None = None,
        interacting: Tensor | None = None,
    ) -> dict[str, Tensor]:
        limit = self.max_count if max_count is None else max_count
        mask = mask_or_all(region_mask, scores)
        pair_mask = mask[:, :, None] & mask[:, None, :]
        logits = ops.cast(self.to_logit(zero_padding(scores, mask)), "float32")[..., 0]
        stop_logit = ops.zeros((ops.shape(logits)[0], 1), "float32") + ops.cast(self.stop_logit, "float32")
        logits = ops.concatenate([ops.where(mask, logits, selection.EXCLUDED), stop_logit], axis=-1)
        interactions = self.interactions(
            question=question,
            features=None if features is None else zero_padding(features, mask),
            boxes=None if boxes is None else zero_padding(boxes, mask),
            pair_features=None if pair_features is None else zero_padding(pair_features, pair_mask),
        )
        interactions = ops.where(pair_mask if interacting is None else pair_mask & interacting, interactions, 0.0)

        # One step past the limit tells whether the count would have gone on.
        if training:
            shape = (limit + 1, ops.shape(logits)[0], self.samples)
            policy = selection.greedy_then_sampled(
                keras.random.uniform(shape, dtype="float32", seed=self.seed_generator)
            )
            actions = selection.roll_out(logits, interactions, policy, 1 + self.samples, limit + 1)
            rollouts = selection.summarize(logits, interactions, mask, actions[..., :limit])
        else:
            actions = selection.roll_out(logits, interactions, selection.greedy, 1, limit + 1)
            rollouts = selection.summarize(logits, interactions, mask, actions[..., :limit])
            rollouts = ops.tile(rollouts, (1, 1 + self.samples, 1))
        return {
            **_describe(logits, interactions, actions[:, :1]),
            "logits": logits,
            "interactions": interactions,
            "rollouts": rollouts,
        }

    def compute_output_spec(self, scores: Tensor, *args: Any, **kwargs: Any) -> dict[str, keras.KerasTensor]:
        (batch, regions, _), limit = scores.shape, kwargs.get("max_count") or self.max_count
        return {
            "count": keras.KerasTensor((batch,), "int32"),
            "weights": keras.KerasTensor((batch, regions), "float32"),
            "indices": keras.KerasTensor((batch, limit), "int32"),
            "confidences": keras.KerasTensor((batch, limit), "float32"),
            "capped": keras.KerasTensor((batch,), "bool"),
            "logits": keras.KerasTensor((batch, None if regions is None else regions + 1), "float32"),
            "interactions": keras.KerasTensor((batch, regions, regions), "float32"),
            "rollouts": keras.KerasTensor((batch, 1 + self.samples, 4), "float32"),
        }

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "max_count": self.max_count,
            "samples": self.samples,
            "interaction_units": self.interaction_units,
            "seed": self.seed,
        }


def _describe(logits: Tensor, interactions: Tensor, actions: Tensor) -> dict[str, Tensor]:
    """The outputs for one rollout, whose `actions (B, 1, limit + 1)` run one step past the limit."""
    stop = ops.shape(interactions)[1]
    seen = selection.step_logits(logits, interactions, actions[..., :-1])[:, 0]
    picks = actions[:, 0, :-1]
    taken, counted = ops.one_hot(picks, stop + 1), picks != stop
    margins = ops.sum(taken * seen, axis=-1) - logits[:, -1:]
    return {
        "count": ops.sum(ops.cast(counted, "int32"), axis=-1),
        "weights": ops.sum(taken, axis=1)[:, :-1],
        "indices": ops.where(counted, picks, -1),
        "confidences": ops.where(counted, ops.sigmoid(margins), 0.0),
        "capped": actions[:, 0, -1] != stop,
    }
