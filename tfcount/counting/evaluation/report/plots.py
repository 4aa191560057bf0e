"""The counting paper's Figures 5, 6 and 10-12, each as an SVG file."""

import contextlib
import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from tfcount.counting.evaluation import count_scores
from tfcount.counting.evaluation.report.series import Series

MEASURES = {"accuracy": "Accuracy (%)", "vqa_accuracy": "VQA accuracy (%)", "rmse": "RMSE"}

_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555")  # After Okabe and Ito
_MARKERS = "osD^v"
_STYLE: Any = {
    "text.parse_math": False,  # A "$" in a name is text.
    "svg.fonttype": "none",
    "svg.hashsalt": "tfcount",
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e4e4e4",
}
_WIDTH = 10


@contextlib.contextmanager
def style() -> Iterator[None]:
    """Plots are made and saved inside this, whatever the user's matplotlibrc says."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)
        warnings.filterwarnings(
            "ignore", "Glyph .* missing|constrained_layout not applied"
        )  # The browser sets the text.
        yield


def as_svg(figure: Figure) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format="svg", metadata={"Date": None, "Creator": None})
    return file.getvalue()


def overview(all_series: Sequence[Series], accuracy: str) -> Figure:
    figure, both = _figure(0.9 + 0.32 * len(all_series), sharey=True)
    for axes, measure in zip(both, (accuracy, "rmse"), strict=True):
        for row, series in enumerate(all_series):
            axes.barh(row, series.mean(measure), 0.65, color=_COLOURS[row % len(_COLOURS)])
            axes.hlines(row, *np.broadcast_to(series.mean("intervals", measure), 2), color="black")
        axes.set_xlabel(MEASURES[measure])
        axes.grid(axis="x")
    both[0].set_yticks(range(len(all_series)), [series.label for series in all_series])
    both[0].invert_yaxis()
    return figure


def by_group(all_series: Sequence[Series], key: str, ticks: Mapping[str, str], axis: str, accuracy: str) -> Figure:
    """`ticks` names the groups under `key` in the scores."""
    figure, both = _figure(3.6 + 0.24 * (len(all_series) // 3))
    for axes, measure in zip(both, (accuracy, "rmse"), strict=True):
        for index, series in enumerate(all_series):
            values = [series.mean(key, group, measure) for group in ticks]
            axes.plot(values, color=_COLOURS[index % len(_COLOURS)], marker=_MARKERS[index % len(_MARKERS)], ms=5)
        axes.set_xticks(range(len(ticks)), list(ticks.values()), size=9)
        axes.set(xlabel=axis, ylabel=MEASURES[measure], ylim=(0, None))
        axes.grid(axis="y")
    labels = [series.label for series in all_series]
    figure.legend(both[0].lines, labels, loc="outside lower center", ncols=3, frameon=False)
    return figure


def grounding(first: Series, second: Series, times_trained: Mapping[str, int] | None) -> Figure:
    """`times_trained` is how many training questions asked about each category."""
    figure, (scatter, histogram) = _figure(4)
    ours, theirs = first.grounding(), second.grounding()
    names = [name for name in ours if name in theirs]
    x, y = (np.array([scores[name] for name in names]) for scores in (ours, theirs))
    if times_trained is None:
        scatter.scatter(x, y, 22, _COLOURS[0])
    else:
        times = [times_trained[name] for name in names]
        bins = {**count_scores.frequency_bins(times), count_scores.UNSEEN: {0}}
        for members, shade in zip(bins.values(), np.linspace(0, 0.95, len(bins)), strict=True):
            if (inside := np.isin(times, list(members))).any():
                label = count_scores.times_trained({"times_trained": (min(members), max(members))})
                scatter.scatter(x[inside], y[inside], 22, color=matplotlib.colormaps["viridis"](shade), label=label)
        scatter.legend(fontsize=8, frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    scatter.axline((0, 0), (1, 1), color="#999999", linewidth=1)
    scatter.set(xlabel=first.label, ylabel=second.label)
    histogram.hist(y - x, 15, color=_COLOURS[0])
    histogram.axvline(0, color="#999999", linewidth=1)
    histogram.set(xlabel=f"{second.name} less {first.name}", ylabel="Categories")
    histogram.yaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def sweep(by_weights: Mapping[tuple[float, ...], Series], accuracy: str) -> Figure:
    rows, columns = (sorted({weights[axis] for weights in by_weights}) for axis in range(2))
    grid = np.full((len(rows), len(columns)), np.nan)
    figure = Figure((_WIDTH, 1.2 + 0.6 * len(rows)), layout="constrained")
    axes = figure.subplots()
    for (entropy, interaction), series in by_weights.items():
        row, column = rows.index(entropy), columns.index(interaction)
        grid[row, column] = series.mean(accuracy)
        axes.text(column, row, f"{grid[row, column]:.1f}", ha="center", va="center", backgroundcolor="white")
    figure.colorbar(axes.imshow(grid, "viridis", aspect="auto", origin="lower"), label=MEASURES[accuracy])
    axes.set_xticks(range(len(columns)), [f"{weight:g}" for weight in columns])
    axes.set_yticks(range(len(rows)), [f"{weight:g}" for weight in rows])
    axes.set(xlabel="Interaction penalty's weight", ylabel="Entropy penalty's weight")
    return figure


def ordinality(found: Mapping[str, Any]) -> Figure:
    """`found` is one model's `count_scores.ordinality`."""
    figure, (means, gaps) = _figure(3.8)
    by_answer = found["mean_probabilities"]
    image = means.imshow(list(by_answer.values()), "viridis", aspect="auto", origin="lower", vmin=0)
    figure.colorbar(image, ax=means, label="Mean probability")
    means.set_yticks(range(len(by_answer)), list(by_answer))
    means.set(xlabel="Count", ylabel="The count answered")
    for key, label, colour in (("gap_below_5", "Answers below 5", 0), ("gap_from_5", "Answers of 5 or more", 2)):
        if shares := found[key]:
            gaps.plot(range(1, len(shares) + 1), shares, color=_COLOURS[colour], marker="o", ms=4, label=label)
    gaps.set(xlabel="Distance from the first choice to the second", ylabel="Cumulative share", ylim=(0, 1.03))
    gaps.legend(frameon=False, loc="lower right")
    for axes in (means, gaps):
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def _figure(height: float, sharey: bool = False) -> tuple[Figure, Any]:
    figure = Figure((_WIDTH, height), layout="constrained")
    return figure, figure.subplots(1, 2, sharey=sharey)
