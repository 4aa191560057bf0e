"""Trains every model of the counting paper's Table 2 at a reduced width, for the table in docs/counting-paper.md.

Usage: python -m benchmarks.papers.counting_paper FOLDER ANNOTATIONS

FOLDER has the record folders `train` and `dev`, and `vectors.txt`. ANNOTATIONS is the COCO instances file of dev. Early
stopping uses a share of train. It goes on from where it was interrupted, and several copies can share the work.
"""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np

import tfcount
from tfcount import TfcountError, configuration
from tfcount.measures.statistics import paired_t_test

SEEDS = (0, 1, 2)
REDUCED = {"embedding_units": 512, "lstm_units": 64, "units": 64, "interaction_units": 16, "max_words": 10}
REDUCED |= {"captions_per_image": 8, "learning_rate": 1e-3, "dev_share": 0.15}
REDUCED |= {"max_steps": 1000, "checkpoint_steps": 125, "plateau_steps": 125, "patience": 4}
CONFIGS = [
    *("guess1", "lstm", "softcount", "softcount_no_grounding", "updown", "updown_no_grounding"),
    *("irlc", "irlc_no_grounding", "irlc_stable"),
]


def train(folder: Path, name: str, workdir: Path, **changes):
    settings = {**REDUCED, "word_vectors": folder / "vectors.txt"}
    if name != "irlc_stable":  # Its dropout is part of what it is.
        settings["dropout"] = 0
    config = configuration.load(f"howmany_{name}", {key: str(value) for key, value in (settings | changes).items()})
    return tfcount.train(config, train=[folder / "train"], workdir=workdir)


def main(path: str, annotations: str) -> None:
    folder, busy = Path(path).resolve(), []
    runs = {(name, seed): folder / "runs" / f"{name}_{seed}" for seed in SEEDS for name in CONFIGS}
    for (name, seed), workdir in runs.items():
        try:
            train(folder, name, workdir, seed=seed)
        except TfcountError as error:
            busy.append(str(error))
    if busy:
        sys.exit("\n".join([*busy, "When the other copies are done, run this once more for the table."]))
    score(folder, runs, annotations)


def score(folder: Path, runs: dict, annotations: str) -> None:
    flags = {"data": folder / "dev", "annotations": annotations, "word_vectors": folder / "vectors.txt"}
    command = [sys.executable, "-m", "tfcount", "evaluate", "--json", f"--report={folder / 'report.html'}"]
    command += [*(f"--{name}={value}" for name, value in flags.items()), *(f"--model={run}" for run in runs.values())]
    (folder / "scores.jsonl").write_bytes(lines := subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    print_table(dict(zip(runs, map(json.loads, lines.splitlines()), strict=True)))


def print_table(scores: dict) -> None:
    grounding = {}
    for name in CONFIGS:
        own, cells = [scores[name, seed] for seed in SEEDS], []
        for key, digits in (("accuracy", 1), ("vqa_accuracy", 1), ("rmse", 2), ("grounding_quality", 3)):
            values = [row[key] for row in own]
            cells.append(
                "" if None in values else f"{np.mean(values):.{digits}f} ± {np.std(values, ddof=1):.{digits}f}"
            )
        print(f"| {name} | {' | '.join(cells)} |")
        rows = [row["grounding_by_category"] or {} for row in own]
        grounding[name] = {key: np.mean([row[key] for row in rows if key in row]) for key in set().union(*rows)}
    for first, second in (("irlc", "softcount"), *((name, f"{name}_no_grounding") for name in ("softcount", "irlc"))):
        print(f"Grounding quality, {first} less {second}:", paired_t_test(grounding[first], grounding[second]))


if __name__ == "__main__":
    main(*sys.argv[1:])
