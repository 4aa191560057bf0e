"""Trains the paper's heads, from counts alone, on generated scenes whose truth is known.

Usage: python -m benchmarks.papers.generated_scenes FOLDER [SEED]

Each object has one to three proposals that look alike, and objects may overlap. So no proposal can tell by itself
what fraction of an object it is. It goes on from where it was interrupted.
"""

import json
import sys
from pathlib import Path

import tfcount
from tests.support.generated_scenes import write
from tfcount import configuration

SCALED_DOWN = {"embedding_units": 16, "lstm_units": 32, "units": 64, "max_words": 6, "max_count": 8}
SCHEDULE = {"max_steps": 5000, "checkpoint_steps": 500, "plateau_steps": 500, "patience": 0, "xla": True}


def train_and_score(folder: Path, head: str, test, **changes) -> dict:
    settings = {key: str(value) for key, value in (SCALED_DOWN | SCHEDULE | changes).items()}
    workdir = folder / f"{head}_{changes.get('seed', 0)}"
    tfcount.train(
        configuration.load(f"howmany_{head}_no_grounding", settings),
        train=[folder / "train"],
        dev=[folder / "dev"],
        workdir=workdir,
    )
    return tfcount.evaluate(workdir, data=test.path)[0]


def main(path: str, seed: str = "0") -> None:
    (folder := Path(path)).mkdir(parents=True, exist_ok=True)
    *_, test = (write(folder, *split) for split in (("train", 6000, 1), ("dev", 300, 2), ("test", 1000, 3)))
    for head in ("irlc", "softcount"):
        scores = train_and_score(folder, head, test, seed=seed)
        figures = {key: scores[key] for key in ("questions", "accuracy", "rmse", "box_f1")}
        print(json.dumps({"head": head, **figures}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
