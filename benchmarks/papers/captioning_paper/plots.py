"""CIDEr against the number of regions, and the three kinds of region attending on one photograph."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

import tfcount
from benchmarks.papers.captioning_paper.design import NUMBERS_OF_REGIONS, at, workdir
from benchmarks.papers.captioning_paper.scores import Result
from benchmarks.papers.captioning_paper.tables import REGION_NAMES
from tfcount.counting.evaluation.report.plots import as_svg, style
from tfcount.images.decode import read_image

PHOTOGRAPH = Path(__file__).parents[3] / "examples/photographer.jpg"
COLOURS = {"grid": "#0072B2", "proposals": "#D55E00", "transformer": "#009E73"}
# Every caption has these, and they point at nothing.
FUNCTION_WORDS = {"a", "an", "the", "in", "on", "of", "at", "is", "are", "and", "with", "to", "his", "her"}
WORDS_SHOWN = 5


def regions(results: Mapping[str, Result], path: Path) -> None:
    """A bar is the paired interval of the gain on the baseline, so one that clears the dashed line beats it."""
    baseline = results["baseline"]
    with style():
        figure = Figure((7, 4), layout="constrained")
        axes = figure.subplots()
        axes.axhline(baseline.cider[0], color="#555555", linestyle="--", label="Baseline, without regions")

        def plot(numbers: np.ndarray, names: list[str], **look: object) -> None:
            mean, low, high = baseline.cider[0] + np.array([results[name].gain_on(baseline) for name in names]).T
            axes.errorbar(numbers, mean, (mean - low, high - mean), elinewidth=0.8, **look)

        numbers = NUMBERS_OF_REGIONS
        for index, run in enumerate(REGION_NAMES):
            apart = 1.03 ** (index - 1) * np.array(numbers)
            plot(apart, [at(run, n) for n in numbers], color=COLOURS[run], marker="osD"[index], label=REGION_NAMES[run])
        axes.set(xscale="log", xlabel="Regions at test time", ylabel="CIDEr")
        axes.set_xticks(numbers, map(str, numbers))
        axes.minorticks_off()
        axes.grid(axis="y")
        figure.legend(frameon=False, loc="outside upper center", ncols=2)
        path.write_bytes(as_svg(figure))


def attention(work: Path, path: Path) -> None:
    """A row for each kind of region: its caption, and the likeliest region of each of its first content words."""
    pixels = read_image(PHOTOGRAPH)
    with style():
        figure = Figure((2 * WORDS_SHOWN, 2.6 * len(REGION_NAMES)), dpi=100, layout="constrained")
        for row, (run, label) in zip(figure.subfigures(len(REGION_NAMES)), REGION_NAMES.items(), strict=True):
            result, panels = tfcount.load(workdir(work, run, 0)).caption(pixels), row.subplots(1, WORDS_SHOWN)
            row.suptitle(f"{label}: {result.caption}", x=0.01, ha="left", fontsize=13)
            for axes in panels:
                axes.set_axis_off()
            for axes, word in zip(panels, (w for w in result.words if w.word not in FUNCTION_WORDS), strict=False):
                x0, y0, x1, y1 = word.box
                axes.imshow(pixels)
                axes.add_patch(Rectangle((x0, y0), x1 - x0, y1 - y0, fill=False, color="#F0E442", lw=2, clip_on=False))
                axes.set_title(f"{word.word} ({word.weight:.2f})")
        figure.savefig(path, pil_kwargs={"quality": 85})
