"""IRLC's equations in PyTorch, as the paper writes them. All rollouts run as one batch, until the last has stopped."""

from types import SimpleNamespace

import torch
import torch.nn.functional as F  # noqa: N812
from torchvision.ops import box_area

EXCLUDED = -1e9


class LiteralIRLC(torch.nn.Module):
    def __init__(self, config: SimpleNamespace, stored: dict[str, torch.Tensor]) -> None:
        super().__init__()
        self.config, self.dropout = config, config.dropout
        self.w = {name.removeprefix("head/"): values.requires_grad_() for name, values in stored.items()}
        self.lstm = torch.nn.LSTM(config.embedding_units, config.lstm_units, batch_first=True)
        own = {
            "kernel": self.lstm.weight_ih_l0,
            "recurrent_kernel": self.lstm.weight_hh_l0,
            "bias": self.lstm.bias_ih_l0,
        }
        for name, weight in own.items():
            weight.data.copy_(self.w[f"encode_question/lstm/lstm_cell/{name}"].t())
            self.w[f"encode_question/lstm/lstm_cell/{name}"] = weight
        self.lstm.bias_hh_l0.requires_grad_(False).zero_()
        # One matrix for the concatenation [q, v]
        parts = [self.w.pop(f"scorer/from_{part}/kernel") for part in ("question", "region")]
        self.w["scorer/kernel"] = torch.cat(parts).detach().requires_grad_()

    def gradients(self) -> dict[str, torch.Tensor]:
        found = {name: weight.grad for name, weight in self.w.items()}
        parts = found.pop("scorer/kernel").tensor_split([self.config.lstm_units])
        return found | dict(zip(("scorer/from_question/kernel", "scorer/from_region/kernel"), parts, strict=True))

    def forward(self, batch: dict[str, torch.Tensor], uniforms: torch.Tensor | None = None) -> torch.Tensor:
        w, config, features = self.w, self.config, batch["features"].float()
        size, number, _ = features.shape
        lengths = (batch["words"] != 0).sum(1)
        states, _ = self.lstm(F.embedding(batch["words"][:, : lengths.max()], w["embed/embeddings"]))
        question = F.dropout(states[torch.arange(size), lengths - 1], self.dropout)

        joined = torch.cat([question[:, None].expand(-1, number, -1), F.dropout(features, self.dropout)], -1)
        values, gates = (joined @ w["scorer/kernel"] + w["scorer/from_region/bias"]).chunk(2, -1)
        kappa = (values.tanh() * gates.sigmoid()) @ w["irlc/to_logit/kernel"] + w["irlc/to_logit/bias"]
        logits = torch.cat([kappa[..., 0], w["irlc/stop_logit"].expand(size, 1)], -1)
        if uniforms is None:
            uniforms = torch.rand(config.max_count, size, config.samples)
        count, log_probability, entropy, penalty = self.roll_out(
            logits, self.rho(question, features, batch["boxes"]), uniforms
        )

        errors = (count - batch["count"][:, None]).abs()
        surrogate = (errors - errors[:, :1]) * log_probability / (count + 1)
        penalties = (config.interaction_weight * penalty - config.entropy_weight * entropy) / (count + 1)
        return (errors + surrogate - surrogate.detach() + penalties)[:, 1:].mean()

    def rho(self, question: torch.Tensor, features: torch.Tensor, boxes: torch.Tensor) -> torch.Tensor:
        w = {name.rpartition("/")[2]: weight for name, weight in self.w.items() if "interactions" in name}
        unit, number, areas = (
            F.normalize(features, dim=-1),
            boxes.shape[1],
            box_area(boxes.flatten(0, 1)).view(len(boxes), -1),
        )
        first, second = boxes[:, :, None].expand(-1, -1, number, -1), boxes[:, None].expand(-1, number, -1, -1)
        shared = (first[..., 2:].minimum(second[..., 2:]) - first[..., :2].maximum(second[..., :2])).clamp(0).prod(-1)
        first_area, second_area = areas[:, :, None], areas[:, None]
        pairs = unit @ unit.mT, shared / (first_area + second_area - shared), shared / first_area, shared / second_area
        compressed = (question @ w["question_kernel"])[:, None, None].expand(-1, number, number, -1)
        joined = torch.cat([compressed, torch.stack(pairs, -1), first, second], -1)
        # tfcount folds the first layer's block for Wq into W, so here it is the identity.
        kernel = torch.cat(
            [torch.eye(compressed.shape[-1]), w["pair_kernel"], w["counted_box_kernel"], w["other_box_kernel"]]
        )
        return ((joined @ kernel + w["hidden_bias"]).relu() @ w["output_kernel"])[..., 0] + w["output_bias"]

    def roll_out(self, logits: torch.Tensor, rho: torch.Tensor, uniforms: torch.Tensor) -> tuple[torch.Tensor, ...]:
        """The first rollout is greedy."""
        size, stop, _ = rho.shape
        logits, rows = logits[:, None].expand(-1, 1 + self.config.samples, -1), torch.arange(size)[:, None]
        live = torch.ones(logits.shape[:2])
        count = log_probability = entropy = penalty = 0
        for step in range(self.config.max_count):
            log_chances = logits.log_softmax(-1)
            chances = log_chances.exp()
            sampled = (chances[:, 1:, :-1].cumsum(-1) <= uniforms[step, ..., None]).sum(-1)
            action = torch.cat([logits[:, :1].argmax(-1), sampled], 1)
            log_probability = log_probability + live * log_chances.gather(-1, action[..., None])[..., 0]
            entropy = entropy - live * (chances * log_chances).sum(-1)
            live = live * (action != stop)
            if not live.any():
                break
            region = action.clamp(max=stop - 1)
            effect = rho[rows, region]
            count = count + live
            penalty = penalty + live * F.huber_loss(effect, torch.zeros_like(effect), reduction="none").mean(-1)
            logits = (logits + F.pad(effect, (0, 1))).scatter(-1, region[..., None], EXCLUDED)
        return count, log_probability, entropy, penalty
