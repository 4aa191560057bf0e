"""Puts the tables, plots and gallery into one HTML file that needs nothing else."""

import base64
import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path

import jinja2
from matplotlib.figure import Figure

import tfcount
from tfcount.counting.evaluation import count_scores
from tfcount.counting.evaluation.evaluator import Evaluation
from tfcount.counting.evaluation.report import gallery, plots, series
from tfcount.counting.evaluation.report.series import Series
from tfcount.formats.boxes.box_classes import question_about
from tfcount.io import storage
from tfcount.measures import statistics
from tfcount.text.subject import head_nouns

_MOST_COMPARISONS = 4


@dataclasses.dataclass(frozen=True)
class _Plot:
    """`section` picks the heading and the words that the template puts above it."""

    section: str
    svg: bytes
    caption: str


def write(path: Path, evaluations: Sequence[Evaluation], photographs: Path | None, is_howmany_qa: bool = False) -> None:
    """The page refers to the paper's figures only if the data `is_howmany_qa`, which is the paper's."""
    all_series, first = series.by_seed(evaluations), evaluations[0].scores
    accuracy = "vqa_accuracy" if first["vqa_questions"] == first["questions"] else "accuracy"
    with plots.style():
        figures = [_Plot(name, plots.as_svg(figure), text) for name, figure, text in _plots(all_series, accuracy)]
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    page = environment.get_template("page.html").render(
        version=tfcount.__version__,
        models=list(zip(series.short_names(evaluations), (own.scores for own in evaluations), strict=True)),
        has_seeds=len(all_series) < len(evaluations),
        is_howmany_qa=is_howmany_qa,
        plots=figures,
        errors=gallery.worst_errors(all_series, photographs),
    )
    with storage.atomic_file(path) as temporary:
        temporary.write_text(page, encoding="utf-8", errors="backslashreplace")


def _plots(all_series: Sequence[Series], accuracy: str) -> Iterator[tuple[str, Figure, str]]:
    if len(all_series) > 1:
        yield "overview", plots.overview(all_series, accuracy), "Accuracy and RMSE. A line is the 95% interval."
    by_count = all_series[0].runs[0].scores["by_count"]
    ticks = {name: f"{name}\n({group['questions']})" for name, group in by_count.items() if group["questions"]}
    if len(ticks) > 1:
        figure = plots.by_group(all_series, "by_count", ticks, "True count (questions)", accuracy)
        yield "count", figure, "Accuracy and RMSE by the true count."
    if binned := [own for own in all_series if len(_filled_bins(own)) > 1]:
        yield "subject", _by_subject(binned, accuracy), "Accuracy and RMSE, from the commonest subjects to the rarest."
    grounded = [own for own in all_series if own.grounding()]
    for other in grounded[1 : 1 + _MOST_COMPARISONS]:
        if (test := statistics.paired_t_test(other.grounding(), grounded[0].grounding()))["pairs"]:
            text = f"{other.label} less {grounded[0].label}: "
            text += "{mean_difference:+.3f} over {pairs} categories".format(**test)
            text += "." if test["p"] is None else "; paired t = {t:.2f}, p = {p:.2g}.".format(**test)
            yield "grounding", plots.grounding(grounded[0], other, _times_trained(grounded[0])), text
    if sweep := series.penalty_sweep(all_series):
        yield "sweep", plots.sweep(sweep, accuracy), "Accuracy for each pair of weights."
    for own in all_series:
        if found := own.runs[0].scores["ordinality"]:
            yield "ordinality", plots.ordinality(found), f"The count probabilities of {own.name}."


def _filled_bins(own: Series) -> set[str]:
    """One group would repeat the overview, and none would leave a plot empty."""
    return {name for name, group in (own.runs[0].scores["by_subject_frequency"] or {}).items() if group["questions"]}


def _by_subject(binned: Sequence[Series], accuracy: str) -> Figure:
    first, ticks = binned[0].runs[0], {}
    is_shared = all(own.runs[0].trained_on == first.trained_on for own in binned)
    for name, group in first.scores["by_subject_frequency"].items():
        times = count_scores.times_trained(group).removeprefix("seen ")
        if any(name in _filled_bins(own) for own in binned):
            ticks[name] = f"{times}\n({group['questions']})" if is_shared else name
    axis = (
        "Times that training asked about the subject (questions)" if is_shared else "Bin, by each model's own training"
    )
    return plots.by_group(binned, "by_subject_frequency", ticks, axis, accuracy)


def _times_trained(own: Series) -> dict[str, int] | None:
    if (trained_on := own.runs[0].trained_on) is None:
        return None
    nouns = head_nouns([question_about(category) for category in own.grounding()])
    return {category: trained_on.get(noun, 0) for category, noun in zip(own.grounding(), nouns, strict=True)}
