"""Areas of Attention in PyTorch, with the paper's softmax over all pairs of words and regions.

The word-region scores are computed once per image, and the time loop ends with the batch's longest caption.
"""

import math
from types import SimpleNamespace

import torch
import torch.nn.functional as F  # noqa: N812


class LiteralCaptioner(torch.nn.Module):
    def __init__(self, config: SimpleNamespace, stored: dict[str, torch.Tensor]) -> None:
        super().__init__()
        self.config, self.dropout = config, config.dropout
        self.w = {name.removeprefix("head/"): values.requires_grad_() for name, values in stored.items()}
        self.d = SimpleNamespace(
            **{n.partition("/")[2].replace("/", "_"): v for n, v in self.w.items() if "decoder/" in n}
        )

    def gradients(self) -> dict[str, torch.Tensor]:
        return {name: weight.grad for name, weight in self.w.items()}

    def forward(self, batch: dict[str, torch.Tensor]) -> torch.Tensor:
        """The cross-entropy, per token."""
        token_ids = batch["token_ids"].long()
        context, state = self.start(batch, token_ids.shape[1])
        masks = [
            F.dropout(torch.ones(*state.shape[:2], len(k)), self.dropout)
            for k in (self.d.theta_wh, self.d.gru_input_kernel)
        ]
        loss = 0
        for words in token_ids[..., : (token_ids >= 0).sum(-1).max()].unbind(-1):
            word_chances, attention = self.predict(context, state * masks[0])
            loss = loss - (word_chances.gather(-1, words.clamp(0)[..., None])[..., 0].log() * (words >= 0)).sum()
            state = self.advance(context, state, attention, words.clamp(0), masks[1])
        return loss / (len(token_ids) * self.config.mean_tokens)

    def start(self, batch: dict[str, torch.Tensor], captions: int) -> tuple[SimpleNamespace, torch.Tensor]:
        w, d, config = self.w, self.d, self.config
        cells = batch["feature_map"].float().permute(0, 3, 1, 2)
        regions = F.adaptive_avg_pool2d(cells, math.isqrt(config.num_regions)).flatten(2).mT
        code = batch["image_code"].float() if config.image_code == "backbone" else regions.mean(1)
        regions, code = (
            F.dropout(self.normalize(values, name), config.feature_dropout * bool(self.dropout))
            for values, name in ((regions, "region_norm"), (code, "code_norm"))
        )
        if config.region_units:
            hidden = F.dropout(
                F.gelu(regions @ w["projection/expand/kernel"] + w["projection/expand/bias"]), self.dropout
            )
            regions = self.normalize(
                hidden @ w["projection/contract/kernel"] + w["projection/contract/bias"], "projection/norm"
            )
        pair_scores = regions @ d.theta_wr @ d.embeddings.T + regions @ d.theta_r
        context = SimpleNamespace(
            regions=regions, pair_scores=pair_scores, keys=regions @ d.theta_rh / config.units**0.5
        )
        return context, (code @ d.to_state_kernel + d.to_state_bias).tanh()[:, None].expand(-1, captions, -1)

    def normalize(self, values: torch.Tensor, name: str) -> torch.Tensor:
        if self.config.normalization == "l2":
            return F.normalize(values, dim=-1)
        return F.layer_norm(values, values.shape[-1:], self.w[f"{name}/gamma"], self.w[f"{name}/beta"], 1e-6)

    def predict(self, context: SimpleNamespace, state: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """`p(w)` and `p(r)`."""
        word_scores = (state @ self.d.theta_wh + self.d.theta_w) @ self.d.embeddings.T
        scores = context.pair_scores[:, None] + word_scores[:, :, None] + (state @ context.keys.mT)[..., None]
        joint = scores.flatten(2).softmax(-1).view_as(scores)
        return joint.sum(2), joint.sum(3)

    def advance(
        self,
        context: SimpleNamespace,
        state: torch.Tensor,
        attention: torch.Tensor,
        words: torch.Tensor,
        mask: torch.Tensor,
    ) -> torch.Tensor:
        d, units = self.d, self.config.units
        inputs = torch.cat([F.embedding(words, d.embeddings) * units**0.5, attention @ context.regions], -1) * mask
        for_gates, for_candidate = (inputs @ d.gru_input_kernel + d.gru_bias).tensor_split([2 * units], -1)
        update, reset = (for_gates + state @ d.gru_gate_kernel).sigmoid().chunk(2, -1)
        return state.lerp((for_candidate + (reset * state) @ d.gru_candidate_kernel).tanh(), update)
