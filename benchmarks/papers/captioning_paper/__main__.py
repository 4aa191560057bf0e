"""Runs the captioning paper's experiments on a part of COCO, and writes their tables and plots.

LABELS holds captions_train.json and captions_dev.json, in COCO's format, and IMAGES their photographs. WORK takes 1 GB,
and gets tables.md, regions.svg and attention.jpg. The same command goes on after an interruption. See
docs/results/captioning-paper.md.
"""

import functools
from collections.abc import Sequence

from benchmarks.papers import running
from benchmarks.papers.captioning_paper import design, jobs


def main(arguments: Sequence[str]) -> None:
    parser = running.parser("captioning_paper", __doc__, design.PHOTOGRAPHS, design.SEEDS)
    parser.add_argument("--steps", type=int, default=design.STEPS, help="of each first stage")
    parser.add_argument("--second_stages", action="store_true", help="adds fine-tuning and self-critical training")
    flags = parser.parse_args(arguments)
    work, overrides = flags.work, running.overrides(flags)

    waiting: dict[str, running.Job] = {}
    for split, most in (("train", flags.photographs), ("dev", None)):
        captions = running.label_file(flags.labels, f"captions_{split}.json")
        waiting[split] = functools.partial(jobs.prepare, split, captions, flags.images, work, most, overrides), []
    trials = design.trials(flags.seeds, flags.second_stages)
    for trial, seed in sorted(trials, key=lambda pair: pair[1]):
        for name in design.needed_by(trial):
            train = functools.partial(jobs.train, name, seed, work, flags.steps, overrides)
            start = design.RUNS[name].start
            waiting.setdefault(f"{name} {seed}", (train, [f"{start} {seed}" if start else "train"]))
        needs = ["dev", *(f"{name} {seed}" for name in design.TRIALS[trial].runs)]
        waiting[f"{trial} {seed} on dev"] = functools.partial(jobs.try_on_dev, trial, seed, work), needs
    running.run_all(waiting, flags.processes)

    running.start_process()
    from benchmarks.papers.captioning_paper import plots, scores, tables

    results = scores.read(work, trials)
    (work / "tables.md").write_text(text := tables.all_tables(results), "utf-8")
    plots.regions(results, work / "regions.svg")
    plots.attention(work, work / "attention.jpg")
    print(text)


if __name__ == "__main__":
    running.run_main(main)
