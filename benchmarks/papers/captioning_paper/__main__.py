"""Runs the captioning paper's experiments on Flickr8k, and writes their tables and plots.

FLICKR8K holds images/, Flickr8k.token.txt and the lists of the splits. WORK takes 1.1 GB, and gets tables.md,
regions.svg and attention.jpg. The same command goes on after an interruption. See docs/results/captioning-paper.md.
"""

import argparse
import functools
import multiprocessing
import os
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from concurrent import futures
from pathlib import Path

from benchmarks.papers.captioning_paper import jobs
from benchmarks.papers.captioning_paper.design import REDUCED, RUNS, TRIALS
from tfcount import TfcountError

# A function to call, and the runs that it needs first
Job = tuple[Callable[[], str], Sequence[str]]


def prepare(flickr8k: Path, work: Path, overrides: Mapping[str, str]) -> None:
    """Records with proposals serve every run."""
    flags = [f"--captions={flickr8k / 'Flickr8k.token.txt'}", f"--images={flickr8k / 'images'}"]
    flags += [f"--config.{key}={value}" for key, value in {"backbone": REDUCED["backbone"], **overrides}.items()]
    for split in ("train", "dev"):
        if not (output := work / "records" / split).exists():
            command = [sys.executable, "-m", "tfcount", "prepare", "captions", "--config=coco_proposals", *flags]
            if status := subprocess.call([*command, f"--split={split}", f"--output={output}"]):
                sys.exit(status)


def run_all(waiting: dict[str, Job], processes: int) -> None:
    """Gives each free process the first job whose needs are met."""
    running, done = {}, set()
    with futures.ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"), jobs.start_process) as pool:
        while waiting or running:
            ready = [name for name, (_, needs) in waiting.items() if done.issuperset(needs)]
            running |= {pool.submit(waiting.pop(name)[0]): name for name in ready[: processes - len(running)]}
            for future in futures.wait(running, return_when=futures.FIRST_COMPLETED).done:
                print(future.result(), flush=True)
                done.add(running.pop(future))


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.papers.captioning_paper", description=__doc__)
    parser.add_argument("flickr8k", type=Path, metavar="FLICKR8K")
    parser.add_argument("work", type=Path, metavar="WORK")
    parser.add_argument("--steps", type=int, default=1500, help="of each first stage. An epoch is 375.")
    parser.add_argument("--processes", type=int, default=os.cpu_count(), help="Each takes a core and 3 GB.")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="a config value, for all runs")
    flags = parser.parse_args(arguments)
    work, overrides = flags.work.resolve(), dict(pair.partition("=")[::2] for pair in flags.set)

    prepare(flags.flickr8k, work, overrides)
    waiting: dict[str, Job] = {}
    for name, run in RUNS.items():
        waiting[name] = functools.partial(jobs.train, name, work, flags.steps, overrides), [run.start] * bool(run.start)
    for name, trial in TRIALS.items():
        waiting[f"{name} on dev"] = functools.partial(jobs.caption_dev, name, work), trial.runs
    run_all(waiting, flags.processes)

    jobs.start_process()
    from benchmarks.papers.captioning_paper import plots, scores, tables

    results = scores.read(work)
    (work / "tables.md").write_text(text := tables.all_tables(results), "utf-8")
    plots.regions(results, work / "regions.svg")
    plots.attention(work / "runs", work / "attention.jpg")
    print(text)


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except TfcountError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
