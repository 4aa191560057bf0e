"""PyTorch's side of a train step, from what tfcount's side left in FOLDER."""

import itertools
import json
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch

from benchmarks.performance.speed import sides
from benchmarks.performance.speed.literal_captioner import LiteralCaptioner
from benchmarks.performance.speed.literal_irlc import LiteralIRLC


def main(case: str, path: str) -> None:
    folder = Path(path)
    config = SimpleNamespace(**json.loads((folder / "config.json").read_text()))

    def read(name: str) -> dict[str, torch.Tensor]:
        return {key: torch.from_numpy(values) for key, values in np.load(folder / name).items()}

    def build() -> LiteralIRLC | LiteralCaptioner:
        return (LiteralIRLC if case == "irlc" else LiteralCaptioner)(config, read("weights.npz"))

    model, columns = build(), read("batches.npz")
    batches = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    optimizer = torch.optim.AdamW(model.w.values(), config.learning_rate, weight_decay=config.weight_decay, fused=True)
    remaining = itertools.cycle(batches)

    def train() -> None:
        optimizer.zero_grad()
        model(next(remaining)).backward()
        if config.clip_norm:
            torch.nn.utils.clip_grad_norm_(model.w.values(), config.clip_norm)
        optimizer.step()

    def check() -> dict[str, float]:
        fresh = build()
        fresh.dropout = 0.0
        loss = fresh(batches[0], *([torch.from_numpy(np.load(folder / "uniforms.npy"))] if case == "irlc" else []))
        loss.backward()
        return {
            "loss": loss.item(),
            **{f"head/{name}": g.double().norm().item() for name, g in fresh.gradients().items()},
        }

    sides.serve({"train": train, "check": check})


if __name__ == "__main__":
    main(*sys.argv[1:])
