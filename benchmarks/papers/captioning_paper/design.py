"""Which models are trained, and how each is tried on dev."""

import dataclasses
from collections.abc import Mapping

from tfcount import configuration

# What every run changes in the paper's configs. A short run needs the stronger signal and the lighter dropout.
REDUCED = {"backbone": "timm/resnet18.a1_in1k", "num_regions": 49, "units": 128, "max_words": 18, "beam": 3}
REDUCED |= {"normalization": "layer", "feature_dropout": 0.1, "dropout": 0.2, "weight_decay": 0.15, "clip_norm": 1.0}
REDUCED |= {"batch_size": 16, "learning_rate": 3e-3, "warmup_steps": 100, "patience": 0}
SECOND_STAGE = {"learning_rate": 2e-4, "warmup_steps": 20}
FINE_TUNED = {**SECOND_STAGE, "backbone_learning_rate": 1e-4}
SELF_CRITICAL = {**SECOND_STAGE, "objective": "self_critical", "baseline": "samples", "temperature": 0.5}
SECOND_STAGE_SHARE = 1 / 6
FEW_REGIONS = 4


@dataclasses.dataclass(frozen=True)
class Run:
    config: str
    changes: Mapping = dataclasses.field(default_factory=dict)
    start: str | None = None

    def load(self, steps: int, overrides: Mapping[str, str]):
        steps = max(round(steps * SECOND_STAGE_SHARE), 1) if self.start else steps
        values = {**REDUCED, "max_steps": steps, "checkpoint_steps": steps, **self.changes}
        return configuration.load(self.config, {**{key: str(value) for key, value in values.items()}, **overrides})


# The slow ones and what they start from come first, so that the processes finish together.
RUNS = {
    "transformer": Run("coco_transformer"),
    "baseline": Run("coco_baseline"),
    "baseline_fine_tuned": Run("coco_baseline", FINE_TUNED, "baseline"),
    "transformer_fine_tuned": Run("coco_transformer", FINE_TUNED, "transformer"),
    "grid": Run("coco_grid"),
    "word_region": Run("coco_word_region"),
    "region_state": Run("coco_region_state"),
    "conditional": Run("coco_conditional"),
    "proposals": Run("coco_proposals"),
    "grid_seed_1": Run("coco_grid", {"seed": 1}),
    "grid_few": Run("coco_grid", {"num_regions": FEW_REGIONS}),
    "grid_self_critical": Run("coco_grid", SELF_CRITICAL, "grid"),
    # Controls: the same further steps, with nothing switched on
    "baseline_longer": Run("coco_baseline", SECOND_STAGE, "baseline"),
    "transformer_longer": Run("coco_transformer", SECOND_STAGE, "transformer"),
    "grid_longer": Run("coco_grid", SECOND_STAGE, "grid"),
}


@dataclasses.dataclass(frozen=True)
class Trial:
    """Dev captioned by one run's model, or by several together. None keeps the value that they were trained with."""

    runs: tuple[str, ...]
    beam: int | None = None
    num_regions: int | None = None


STRIDED = (FEW_REGIONS, 9, 16, 49)  # Strides 4 to 1 on a 7x7 map
NUMBERS_OF_REGIONS = {"grid": STRIDED, "proposals": (*STRIDED, 100, 200), "transformer": STRIDED}


def at(run: str, number: int) -> str:
    """The name of the trial of `run` with `number` regions."""
    return run if number == REDUCED["num_regions"] else f"{run}_at_{number}"


TRIALS = {
    **{at(run, n): Trial((run,), num_regions=n) for run, numbers in NUMBERS_OF_REGIONS.items() for n in numbers},
    **{name: Trial((name,)) for name in RUNS},
    **{f"grid_beam_{beam}": Trial(("grid",), beam) for beam in (1, 5)},
    "ensemble_seeds": Trial(("grid", "grid_seed_1")),
    "ensemble_regions": Trial(("grid", "proposals", "transformer")),
}
