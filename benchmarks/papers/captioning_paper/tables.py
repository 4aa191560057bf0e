"""The results as Markdown, beside the authors' figures on COCO (Pedersoli, Lucas, Schmid and Verbeek 2017)."""

from collections.abc import Mapping, Sequence

from benchmarks.papers.captioning_paper.design import NUMBERS_OF_REGIONS, at
from benchmarks.papers.captioning_paper.scores import Result
from benchmarks.papers.running import table, with_interval

PAPER_CIDER = {"baseline": 78.9, "word_region": 83.6, "region_state": 85.5, "conditional": 86.8, "grid": 87.4}
PAPER_CIDER |= {"transformer": 91.1, "baseline_fine_tuned": 87.1, "transformer_fine_tuned": 93.8}
REGION_NAMES = {"grid": "Grid", "proposals": "Proposals", "transformer": "Spatial transformer"}

# A row's label, its trial, and the trial that it is compared with
Row = tuple[str, str, str | None]
ABLATION: list[Row] = [
    ("θwh, the baseline", "baseline", "word_region"),
    ("+ θwr", "word_region", None),
    ("+ θrh", "region_state", "word_region"),
    ("+ word-conditional feedback", "conditional", "word_region"),
    ("The full model", "grid", "word_region"),
]
REGIONS: list[Row] = [(label, name, None if name == "grid" else "grid") for name, label in REGION_NAMES.items()]
REGIONS += [("An ensemble of the three", "ensemble", "grid")]
SECOND_STAGES: list[Row] = [
    ("Baseline, CNN frozen", "baseline_longer", None),
    ("Baseline, CNN fine-tuned", "baseline_fine_tuned", "baseline_longer"),
    ("Spatial transformer, CNN frozen", "transformer_longer", None),
    ("Spatial transformer, CNN fine-tuned", "transformer_fine_tuned", "transformer_longer"),
    ("Grid, by likelihood", "grid_longer", None),
    ("Grid, self-critical", "grid_self_critical", "grid_longer"),
]


def all_tables(results: Mapping[str, Result]) -> str:
    tables = {
        "Ablation": compared(ABLATION, results),
        "Kinds of region": compared(REGIONS, results),
        "Number of regions": by_number_of_regions(results),
    }
    if "grid_longer" in results:
        tables["Second stages"] = compared(SECOND_STAGES, results)
    return "\n".join(f"## {title}\n\n{text}" for title, text in tables.items())


def compared(rows: Sequence[Row], results: Mapping[str, Result]) -> str:
    def cells(label: str, name: str, reference: str | None) -> list[str]:
        ours, other = results[name], results.get(reference)
        seeds = f" ({', '.join(f'{own:.1f}' for own in ours.cider_by_seed)})" * (len(ours.cider_by_seed) > 1)
        theirs = [PAPER_CIDER.get(own.removesuffix("_longer")) for own in (name, reference or "")]
        has_nats = ours.nats is not None
        return [
            label,
            f"{ours.cider[0]:.1f}{seeds}",
            with_interval(ours.gain_on(other)) if other else "",
            f"{theirs[0] - theirs[1]:+.1f}" if all(theirs) else "",
            f"{ours.bleu_4:.1f}",
            f"{ours.nats.mean():.3f}" if has_nats else "",
            with_interval(ours.nats_less(other), 3) if has_nats and other else "",
        ]

    header = ["Model", "CIDEr (each seed's)", "Gain", "Paper's gain", "BLEU-4", "Nats per token", "Their change"]
    return table(header, (cells(*row) for row in rows))


def by_number_of_regions(results: Mapping[str, Result]) -> str:
    """Each cell is the gain on the baseline, which has no regions."""
    rows = (
        [n, *(with_interval(results[at(run, n)].gain_on(results["baseline"])) for run in REGION_NAMES)]
        for n in NUMBERS_OF_REGIONS
    )
    return table(["Regions", *REGION_NAMES.values()], rows)
