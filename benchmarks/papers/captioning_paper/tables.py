"""The results as Markdown, beside the authors' figures on COCO (Pedersoli, Lucas, Schmid and Verbeek 2017)."""

from collections.abc import Iterable, Mapping, Sequence

from benchmarks.papers.captioning_paper.design import FEW_REGIONS, NUMBERS_OF_REGIONS, at
from benchmarks.papers.captioning_paper.scores import Estimate, Result

# BLEU-1, BLEU-4, METEOR and CIDEr
PAPER = {
    "baseline": (66.3, 26.4, 22.2, 78.9),
    "word_region": (68.0, 28.0, 22.9, 83.6),
    "region_state": (68.2, 28.4, 23.3, 85.5),
    "conditional": (68.3, 28.7, 23.7, 86.8),
    "grid": (69.1, 28.8, 23.7, 87.4),
    "transformer": (70.2, 30.2, 24.2, 91.1),
    "baseline_fine_tuned": (68.6, 28.7, 23.5, 87.1),
    "transformer_fine_tuned": (70.8, 30.7, 24.5, 93.8),
}
REGION_NAMES = {"grid": "Grid", "proposals": "Proposals", "transformer": "Spatial transformer"}

# A row's label, its trial, and the trial that it is compared with
Row = tuple[str, str, str | None]
ABLATION: list[Row] = [
    ("θwh, the baseline", "baseline", None),
    ("+ θwr", "word_region", "baseline"),
    ("+ θrh", "region_state", "baseline"),
    ("+ word-conditional feedback", "conditional", "baseline"),
    ("The full model", "grid", "baseline"),
]
REGIONS: list[Row] = [(label, name, None if name == "grid" else "grid") for name, label in REGION_NAMES.items()]
FINE_TUNING: list[Row] = [
    ("Baseline", "baseline", None),
    ("More steps, CNN frozen", "baseline_longer", "baseline"),
    ("More steps, CNN fine-tuned", "baseline_fine_tuned", "baseline"),
    ("Spatial transformer", "transformer", None),
    ("More steps, CNN frozen", "transformer_longer", "transformer"),
    ("More steps, CNN fine-tuned", "transformer_fine_tuned", "transformer"),
]
OTHERS: list[Row] = [
    ("The full model, beam 3", "grid", None),
    ("Another seed", "grid_seed_1", "grid"),
    ("Beam 1", "grid_beam_1", "grid"),
    ("Beam 5", "grid_beam_5", "grid"),
    ("More steps of likelihood", "grid_longer", "grid"),
    ("More steps, self-critical", "grid_self_critical", "grid"),
    ("Ensemble of the two seeds", "ensemble_seeds", "grid"),
    ("Ensemble of grid, proposals and transformer", "ensemble_regions", "grid"),
]


def all_tables(results: Mapping[str, Result]) -> str:
    tables = {
        "Ablation": beside_the_paper(ABLATION, results),
        "Kinds of region": beside_the_paper(REGIONS, results),
        "Number of regions": by_number_of_regions(results),
        "Fine-tuning": beside_the_paper(FINE_TUNING, results),
        "Search, self-critical training and ensembles": ours_alone(OTHERS, results),
    }
    return "\n".join(f"## {title}\n\n{table}" for title, table in tables.items())


def beside_the_paper(rows: Sequence[Row], results: Mapping[str, Result]) -> str:
    def cells(label: str, name: str, reference: str | None) -> list[str]:
        ours, theirs = results[name], PAPER.get(name)
        others = [ours.bleu_1, ours.bleu_4, ours.meteor]
        paper = [f"{theirs[3]:.1f}", _joined(theirs[:3])] if theirs else ["", ""]
        paper_gain = f"{theirs[3] - PAPER[reference][3]:+.1f}" if theirs and reference else ""
        gain = _gain(ours, results.get(reference))
        return [label, f"{ours.cider[0]:.1f}", gain, _joined(others), paper[0], paper_gain, paper[1]]

    header = ["Model", "CIDEr", "Gain", "BLEU-1, BLEU-4, METEOR", "Paper's CIDEr", "Its gain", "Its other three"]
    return _table(header, (cells(*row) for row in rows))


def ours_alone(rows: Sequence[Row], results: Mapping[str, Result]) -> str:
    def cells(label: str, name: str, reference: str | None) -> list[str]:
        ours = results[name]
        return [label, f"{ours.cider[0]:.1f}", _gain(ours, results.get(reference)), f"{ours.bleu_4:.1f}"]

    return _table(["Model", "CIDEr", "Gain", "BLEU-4"], (cells(*row) for row in rows))


def by_number_of_regions(results: Mapping[str, Result]) -> str:
    """Each cell is the gain on the baseline, which has no regions."""
    numbers = sorted(set().union(*NUMBERS_OF_REGIONS.values()))
    rows = [[str(n), *(_gain(results.get(at(run, n)), results["baseline"]) for run in REGION_NAMES)] for n in numbers]
    retrained = [f"{FEW_REGIONS}, in training too", _gain(results["grid_few"], results["baseline"]), "", ""]
    return _table(["Regions", *REGION_NAMES.values()], [retrained, *rows])


def _gain(result: Result | None, reference: Result | None) -> str:
    return _with_interval(result.gain_on(reference)) if result and reference else ""


def _with_interval(estimate: Estimate) -> str:
    return "{:+.1f} ({:+.1f} to {:+.1f})".format(*estimate)


def _joined(values: Iterable[float | None]) -> str:
    return ", ".join("n/a" if value is None else f"{value:.1f}" for value in values)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:], ""])
