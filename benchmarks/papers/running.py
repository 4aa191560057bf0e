"""What both papers' benchmarks need in order to use every core, and to go on after an interruption."""

import argparse
import logging
import multiprocessing
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent import futures
from pathlib import Path
from typing import Any

import numpy as np

from tfcount import TfcountError, startup
from tfcount.measures import statistics

# A function that returns a line to print, and the names of the jobs that it needs first
Job = tuple[Callable[[], str], Sequence[str]]
Estimate = tuple[float, float, float]  # A mean, and the ends of its 95% bootstrap interval


def parser(module: str, description: str, photographs: int, seeds: int) -> argparse.ArgumentParser:
    own = argparse.ArgumentParser(f"python -m benchmarks.papers.{module}", description=description)
    for name in ("labels", "images", "work"):
        own.add_argument(name, type=lambda text: Path(text).resolve(), metavar=name.upper())
    own.add_argument("--photographs", type=int, default=photographs, help="to train on: those with the most labels")
    own.add_argument("--seeds", type=int, default=seeds)
    own.add_argument("--processes", type=int, default=os.cpu_count(), help="Each takes a core and 3 GB.")
    own.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="a config value, for all runs")
    return own


def overrides(flags: argparse.Namespace) -> dict[str, str]:
    return dict(pair.partition("=")[::2] for pair in flags.set)


def label_file(folder: Path, name: str) -> Path:
    for file in (folder / name, folder / f"{name}.gz"):
        if file.exists():
            return file
    raise TfcountError(f"{folder}: has no {name}, nor {name}.gz.")


def write_list(path: Path, images: Iterable[str]) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(images), "utf-8")
    return path


def start_process() -> None:
    """These steps are too small to share among cores, so each process keeps to one."""
    os.environ.update(dict.fromkeys(("TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS", "OMP_NUM_THREADS"), "1"))
    os.environ["TQDM_DISABLE"] = "1"
    logging.basicConfig(level=logging.ERROR)
    startup.is_command_line = True
    startup.import_tensorflow()


def run_all(jobs: Mapping[str, Job], processes: int) -> None:
    """Gives each free process the first job whose needs are met."""
    waiting, running, done = dict(jobs), {}, set()
    with futures.ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"), start_process) as pool:
        while waiting or running:
            ready = [name for name, (_, needs) in waiting.items() if done.issuperset(needs)]
            running |= {pool.submit(waiting.pop(name)[0]): name for name in ready[: processes - len(running)]}
            for future in futures.wait(running, return_when=futures.FIRST_COMPLETED).done:
                print(future.result(), flush=True)
                done.add(running.pop(future))


def run_main(main: Callable[[Sequence[str]], None]) -> None:
    try:
        main(sys.argv[1:])
    except TfcountError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    lines = [f"| {' | '.join(map(str, cells))} |" for cells in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:], ""])


def estimate(values: Sequence[float], groups: Sequence[str] | None = None) -> Estimate:
    """Whole `groups` are drawn. Without them, each value is its own."""
    mean, groups = float(np.mean(values)), groups or list(map(str, range(len(values))))
    low, high = (np.ptp(values) and statistics.interval(values, groups)) or (mean, mean)
    return mean, low, high


def with_interval(values: Estimate, digits: int = 1) -> str:
    return "{} ({} to {})".format(*(f"{value:+.{digits}f}" for value in values))
