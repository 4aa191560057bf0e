"""The results as Markdown, beside the authors' figures on HowMany-QA (Trott, Xiong and Socher 2018)."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np

from benchmarks.papers.counting_paper import scores
from benchmarks.papers.counting_paper.design import HEADS, MODELS, SETTINGS
from benchmarks.papers.counting_paper.jobs import Study
from benchmarks.papers.counting_paper.scores import Result
from benchmarks.papers.running import table, with_interval
from tfcount.counting.evaluation.count_scores import times_trained

NAMES = {"guess1": "Guess1", "lstm": "LSTM", "softcount": "SoftCount", "updown": "UpDown", "irlc": "IRLC"}
PAPER = {"guess1": 33.8, "lstm": 36.8, "softcount": 50.2, "updown": 52.7, "irlc": 57.7}
PAPER |= {"softcount_no_grounding": 49.2, "updown_no_grounding": 51.5, "irlc_no_grounding": 56.1}
SIZES = (0, 0.001, 0.003, 0.01, 0.05, 1)  # Shares of the photograph

# Each table's models, with the one that each is compared with
COMPARED = {
    "On proposals": {"guess1": None, "lstm": None, "softcount": "lstm", "updown": "softcount", "irlc": "softcount"},
    "Without caption grounding": {f"{head}_no_grounding": head for head in HEADS},
    "On the shipped counter's regions": {
        "softcount_on_subjects": "lstm",
        "updown_on_subjects": "softcount_on_subjects",
        "irlc_on_subjects": "softcount_on_subjects",
    },
}


def all_tables(study: Study, names: Sequence[str], seeds: int) -> str:
    results = {name: Result([study.result(name, seed) for seed in range(seeds)]) for name in names}
    tables = {title: compared(rows, results) for title, rows in COMPARED.items() if rows.keys() & results}
    tables |= {"By subject": by_subject(results), "Recall": recall(study), "Tuning": tuning(study, names)}
    return "\n".join(f"## {title}\n\n{text}" for title, text in tables.items())


def compared(rows: Mapping[str, str | None], results: Mapping[str, Result]) -> str:
    def cells(name: str, reference: str | None) -> list[str]:
        ours, other = results[name], results.get(reference)
        seeds = ", ".join(f"{own['accuracy']:.1f}" for own in ours.by_seed)
        grounding = other and ours.grounding_gain_on(other)
        return [
            NAMES[MODELS[name].head],
            f"{ours.mean('accuracy'):.1f} ({seeds})",
            f"{with_interval(ours.gain_on(other))} on {NAMES[MODELS[reference].head]}" if other else "",
            f"{PAPER[name] - PAPER[reference]:+.1f}" if {name, reference} <= PAPER.keys() else "",
            _figure(ours.mean("vqa_accuracy"), 1),
            _figure(ours.mean("rmse"), 2),
            _figure(ours.mean("grounding_quality"), 3),
            with_interval(grounding, 3) if grounding else "",
        ]

    header = ["Head", "Accuracy (each seed's)", "Gain", "Paper's gain", "VQA accuracy", "RMSE", "Grounding", "Its gain"]
    return table(header, (cells(*row) for row in rows.items() if row[0] in results))


def _figure(value: float | None, digits: int) -> str:
    return "" if value is None else f"{value:.{digits}f}"


def by_subject(results: Mapping[str, Result]) -> str:
    """The accuracy by how many training questions count the same noun."""
    bins = {name: [own["by_subject_frequency"] for own in result.by_seed] for name, result in results.items()}
    filled = {key: group for key, group in next(iter(bins.values()))[0].items() if group["questions"]}
    rows = (
        [name, *(f"{np.mean([own[key]['accuracy'] for own in by_seed]):.1f}" for key in filled)]
        for name, by_seed in bins.items()
        if not MODELS[name].tuned_as
    )
    return table(["Model", *(f"{times_trained(own)} ({own['questions']})" for own in filled.values())], rows)


def recall(study: Study) -> str:
    found, areas = scores.found_boxes(study.work / "proposals/dev", study.boxes)
    groups = {f"{100 * a:g}-{100 * b:g}%": found[(a < areas) & (areas <= b)] for a, b in itertools.pairwise(SIZES)}
    groups = {"All": found} | {name: own for name, own in groups.items() if len(own)}
    rows = [["Objects", *map(len, groups.values())], ["Found", *(f"{own.mean():.0%}" for own in groups.values())]]
    return table(["Share of the photograph", *groups], rows)


def tuning(study: Study, names: Sequence[str]) -> str:
    """Each setting's best score on the photographs set aside, and the step that had it."""
    rows = (
        [name, *("{score:.1f} at {best_step}".format(**study.result(name, 0, "aside", own)) for own in SETTINGS)]
        for name in names
        if not MODELS[name].tuned_as
    )
    return table(["Model", *(", ".join(f"{k}={v}" for k, v in own.items()) for own in SETTINGS.values())], rows)
