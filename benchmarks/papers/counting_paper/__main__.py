"""Runs the counting paper's Table 2 on a part of COCO, and the same heads on the shipped counter's regions.

LABELS holds questions_train.jsonl, questions_dev.jsonl, phrases_train.jsonl and instances_dev.json, and IMAGES their
photographs. WORK takes 4 GB, and gets tables.md and counted.jpg. The same command goes on after an interruption. See
docs/results/counting-paper.md.
"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from benchmarks.papers import running
from benchmarks.papers.counting_paper import design, records
from benchmarks.papers.counting_paper.design import MODELS, SETTINGS
from benchmarks.papers.counting_paper.jobs import Study


def main(arguments: Sequence[str]) -> None:
    parser = running.parser("counting_paper", __doc__, design.PHOTOGRAPHS, design.SEEDS)
    parser.add_argument("--steps", type=int, default=design.STEPS, help="of each run")
    parser.add_argument("--word_vectors", type=Path, help="a GloVe file. Default: OWL-ViT's text embeddings")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS), metavar="NAME")
    flags = parser.parse_args(arguments)
    design.check(overrides := running.overrides(flags))
    work, parts = flags.work, records.training_parts(flags.labels, flags.photographs)
    given = flags.word_vectors and flags.word_vectors.resolve()
    vectors = running.label_file(given.parent, given.name) if given else work / "vectors.txt"
    boxes = running.label_file(flags.labels, "instances_dev.json")
    study = Study(work, list(parts), boxes, vectors, flags.steps, overrides)

    jobs: dict[str, running.Job] = {
        part: (partial(records.prepare, part, chosen, flags.labels, flags.images, work, overrides), [])
        for part, chosen in {**parts, "dev": []}.items()
    }
    jobs["vectors"] = partial(records.write_vectors, vectors, [work / "proposals" / part for part in jobs]), list(jobs)
    selecting = dict[str, str]()
    for seed in range(flags.seeds):
        for name in flags.models:
            tuning = {f"{(tuned := MODELS[name].tuned_as or name)} {setting}": setting for setting in SETTINGS}
            for job, setting in tuning.items():
                # The first run on the subjects' regions selects them for all.
                first = selecting.setdefault(MODELS[name].records, job)
                needs = [first] if MODELS[name].on_subjects and job != first else ["vectors"]
                jobs[job] = partial(study.train, tuned, 0, setting), needs
            jobs[f"{name} {seed}"] = partial(study.train_and_score, name, seed), list(tuning)
    running.run_all(jobs, flags.processes)

    running.start_process()
    from benchmarks.papers.counting_paper import drawings, tables

    (work / "tables.md").write_text(text := tables.all_tables(study, flags.models, flags.seeds), "utf-8")
    drawings.counted(study, flags.models, flags.images, work / "counted.jpg")
    print(text)


if __name__ == "__main__":
    running.run_main(main)
