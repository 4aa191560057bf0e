"""Which models are trained, on which regions, and how each head is tuned."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tfcount import TfcountError, configuration

PHOTOGRAPHS, STEPS, SEEDS = 5000, 3000, 2
PART = 1000  # Photographs in a record folder. Processes share out the folders.
PRECISION = "int8"
VECTOR_WIDTH = 128
UNITS, IRLC_UNITS = 64, 256  # An eighth of the paper's 512 and 2,048
SCORINGS = 12  # How often a run is scored on the photographs set aside

PROPOSALS = {"num_regions": 48, "proposal_overlap": 0.7}
SHARED = {"dev_share": 0.1, "samples": 16, "clip_norm": 1.0, "patience": 0, "xla": False}
# What every head changes in the paper's configs
ON_PROPOSALS = {**SHARED, **PROPOSALS, "lstm_units": 64, "max_words": 10, "fusion": "product", "dropout": 0.0}
ON_PROPOSALS |= {"interaction_units": 16, "captions_per_image": 8, "schedule": "exponential"}
# And in `counter_heads`
ON_SUBJECTS = {**SHARED, "batch_size": 32, "interaction_units": 16}

# Every head tries each with the first seed, and keeps the best on the photographs set aside.
SETTINGS = {"slow": {"learning_rate": 1e-3}, "fast": {"learning_rate": 3e-3}}


@dataclasses.dataclass(frozen=True)
class Model:
    """`tuned_as` names the model whose setting it takes, if it does not choose its own."""

    head: str
    on_subjects: bool = False
    changes: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    tuned_as: str | None = None

    @property
    def records(self) -> str:
        return "patches" if self.on_subjects else "proposals"

    def load(self, steps: int, overrides: Mapping[str, Any], setting: str = "slow", seed: int = 0):
        values = {"units": IRLC_UNITS if self.head == "irlc" else UNITS, "seed": seed, **SETTINGS[setting]}
        values |= {"max_steps": steps, "checkpoint_steps": max(steps // SCORINGS, 1), **self.changes}
        if self.on_subjects:
            return load("counter_heads", {**ON_SUBJECTS, "head": self.head, **values, **overrides})
        return load(f"howmany_{self.head}", {**ON_PROPOSALS, "decay": 0.1 ** (1 / steps), **values, **overrides})


HEADS = ("softcount", "updown", "irlc")
MODELS = {head: Model(head) for head in ("guess1", "lstm", *HEADS)}
MODELS |= {f"{head}_on_subjects": Model(head, on_subjects=True) for head in HEADS}
MODELS |= {f"{head}_no_grounding": Model(head, changes={"grounding_weight": 0}, tuned_as=head) for head in HEADS}


def load(name: str, values: Mapping[str, Any]):
    """The two kinds of counter have other keys, so each takes those of `values` that it has."""
    own = configuration.load(name)
    return configuration.load(name, {key: value for key, value in values.items() if key in own})


def check(overrides: Mapping[str, Any]) -> None:
    if unknown := overrides.keys() - {*configuration.load("howmany_irlc"), *configuration.load("counter_heads")}:
        raise TfcountError(f"--set: no counter has the key {min(unknown)}.")


def workdir(work: Path, name: str, setting: str, seed: int) -> Path:
    return work / "runs" / f"{name}_{setting}_{seed}"


def result_file(work: Path, name: str, setting: str, seed: int, split: str) -> Path:
    """`split` is "dev", or "aside" for the training photographs that are set aside."""
    return work / "results" / f"{name}_{setting}_{seed}_{split}.json"
