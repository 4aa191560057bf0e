"""Takes models that differ only in their seed together, so that a plot has one line for them."""

import dataclasses
from collections.abc import Collection, Sequence
from pathlib import PurePath
from typing import Any

import numpy as np

from tfcount.counting.evaluation.evaluator import Evaluation

PENALTIES = ("entropy_weight", "interaction_weight")


@dataclasses.dataclass(frozen=True)
class Series:
    """`name` is that of the first run."""

    name: str
    runs: list[Evaluation]

    @property
    def label(self) -> str:
        return self.name if len(self.runs) == 1 else f"{self.name} ({len(self.runs)} seeds)"

    def mean(self, *keys: str) -> Any:
        """Of the runs' scores under these nested keys. NaN if none has one."""
        values = [value for run in self.runs if (value := _look_up(run.scores, keys)) is not None]
        return np.mean(values, axis=0) if values else np.nan

    def grounding(self) -> dict[str, float]:
        categories = {name for run in self.runs for name in run.scores["grounding_by_category"] or ()}
        return {name: float(self.mean("grounding_by_category", name)) for name in sorted(categories)}


def short_names(evaluations: Sequence[Evaluation]) -> list[str]:
    """The models' paths, without the folders that all share and without a closing "model"."""
    paths = [PurePath(evaluation.scores["model"]) for evaluation in evaluations]
    parts = [(path.parent if path.name == "model" and len(path.parts) > 1 else path).parts or (".",) for path in paths]
    shared = next((i for i, names in enumerate(zip(*parts, strict=False)) if len(set(names)) > 1), len(parts[0]))
    shared = min(shared, *(len(own) - 1 for own in parts))
    return [printable(str(PurePath(*own[shared:]))) for own in parts]


def printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def by_seed(evaluations: Sequence[Evaluation]) -> list[Series]:
    found: list[Series] = []
    for name, evaluation in zip(short_names(evaluations), evaluations, strict=True):
        for series in found:
            is_new_seed = all(run.config.seed != evaluation.config.seed for run in series.runs)
            if is_new_seed and _alike(series.runs[0], evaluation, ("seed",)):
                series.runs.append(evaluation)
                break
        else:
            found.append(Series(name, [evaluation]))
    return found


def penalty_sweep(all_series: Sequence[Series]) -> dict[tuple[float, ...], Series]:
    """The most series that differ in nothing but IRLC's two penalty weights, by those weights. Empty if no two do."""
    sweeps = (
        {
            tuple(other.runs[0].config[key] for key in PENALTIES): other
            for other in all_series
            if _alike(series.runs[0], other.runs[0], ("seed", *PENALTIES))
        }
        for series in all_series
    )
    return max((sweep for sweep in sweeps if len(sweep) > 1), key=len, default={})


def _alike(first: Evaluation, second: Evaluation, ignored: Collection[str]) -> bool:
    """Whether they had the same config, and the same training records as far as their folders tell."""
    configs = [{k: v for k, v in run.config.items() if k not in ignored} for run in (first, second)]
    return configs[0] == configs[1] and first.stored_subjects == second.stored_subjects


def _look_up(scores: Any, keys: Sequence[str]) -> Any:
    for key in keys:
        scores = scores.get(key) if scores else None
    return scores
