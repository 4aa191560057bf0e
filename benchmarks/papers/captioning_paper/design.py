"""Which models are trained, and how each is tried on dev."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path

from tfcount import configuration

PHOTOGRAPHS, STEPS, SEEDS = 3000, 1000, 2
# Every run has the same features: a 13x13 map from a second pass at 400 px, where the paper's grid has 14x14.
FEATURES = {"backbone": "timm/resnet18.a1_in1k", "image_size": 200, "map_scale": 2}
# What every run changes in the paper's configs. A short run needs the stronger signal and the lighter dropout.
REDUCED = {**FEATURES, "num_regions": 49, "units": 128, "max_words": 14, "beam": 3, "dev_share": 0.005}
REDUCED |= {"normalization": "layer", "feature_dropout": 0.1, "dropout": 0.2, "weight_decay": 0.15, "clip_norm": 1.0}
REDUCED |= {"batch_size": 16, "learning_rate": 3e-3, "warmup_steps": 100, "patience": 0}
SECOND_STAGE = {"learning_rate": 2e-4, "warmup_steps": 20}
FINE_TUNED = {**SECOND_STAGE, "backbone_learning_rate": 1e-4}
SELF_CRITICAL = {**SECOND_STAGE, "objective": "self_critical", "baseline": "samples", "temperature": 0.5}
SECOND_STAGE_SHARE = 1 / 6


@dataclasses.dataclass(frozen=True)
class Run:
    config: str
    changes: Mapping = dataclasses.field(default_factory=dict)
    start: str | None = None

    def load(self, steps: int, overrides: Mapping[str, str], seed: int = 0):
        steps = max(round(steps * SECOND_STAGE_SHARE), 1) if self.start else steps
        values = {**REDUCED, "max_steps": steps, "checkpoint_steps": steps, "seed": seed, **self.changes}
        return configuration.load(self.config, {**values, **overrides})


RUNS = {
    "transformer": Run("coco_transformer"),
    "grid": Run("coco_grid"),
    "word_region": Run("coco_word_region"),
    "baseline": Run("coco_baseline"),
    "region_state": Run("coco_region_state"),
    "conditional": Run("coco_conditional"),
    "proposals": Run("coco_proposals"),
    "baseline_fine_tuned": Run("coco_baseline", FINE_TUNED, "baseline"),
    "transformer_fine_tuned": Run("coco_transformer", FINE_TUNED, "transformer"),
    "grid_self_critical": Run("coco_grid", SELF_CRITICAL, "grid"),
    # Controls: the same further steps, with nothing switched on
    "baseline_longer": Run("coco_baseline", SECOND_STAGE, "baseline"),
    "transformer_longer": Run("coco_transformer", SECOND_STAGE, "transformer"),
    "grid_longer": Run("coco_grid", SECOND_STAGE, "grid"),
}
CLOSE_CALLS = ("transformer", "grid", "word_region")  # These get every seed, and the others one.


@dataclasses.dataclass(frozen=True)
class Trial:
    """Dev captioned by one run's model, or by several together. None keeps the value that they were trained with."""

    runs: tuple[str, ...]
    num_regions: int | None = None


NUMBERS_OF_REGIONS = (4, 16, 49)  # Strides 7, 4 and 2
KINDS_OF_REGION = ("grid", "proposals", "transformer")


def at(run: str, number: int) -> str:
    """The name of the trial of `run` with `number` regions."""
    return run if number == REDUCED["num_regions"] else f"{run}_at_{number}"


TRIALS = {name: Trial((name,)) for name in RUNS}
TRIALS |= {
    at(run, n): Trial((run,), n) for run in KINDS_OF_REGION for n in NUMBERS_OF_REGIONS if at(run, n) not in TRIALS
}
TRIALS["ensemble"] = Trial(KINDS_OF_REGION)


def trials(seeds: int, second_stages: bool) -> list[tuple[str, int]]:
    """Returns each trial's name with each of its seeds."""
    names = [name for name, trial in TRIALS.items() if second_stages or not RUNS[trial.runs[0]].start]
    return [(name, seed) for name in names for seed in range(seeds if name in CLOSE_CALLS else 1)]


def needed_by(trial: str) -> list[str]:
    return [name for run in TRIALS[trial].runs for name in (RUNS[run].start, run) if name]


def workdir(work: Path, run: str, seed: int) -> Path:
    return work / "runs" / f"{run}_{seed}"


def trial_file(work: Path, trial: str, seed: int) -> Path:
    return work / "trials" / f"{trial}_{seed}.json"
