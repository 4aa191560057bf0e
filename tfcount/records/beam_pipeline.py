"""Writes `prepare`'s shards as an Apache Beam pipeline, with one element for each."""

import contextlib
import os
import queue
import re
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TextIO

from tqdm import tqdm

from tfcount.errors import TfcountError, first_line
from tfcount.records import shared_job
from tfcount.records.shards import RECEIPTS, Job, Shard

try:
    import apache_beam as beam
    from apache_beam.options.pipeline_options import PipelineOptions, StandardOptions
except ImportError as error:
    raise TfcountError(f'--beam needs `pip install "tfcount[beam]"` ({first_line(error)}).') from error

_LOCAL_RUNNER = "FnApiRunner"
_PROGRESS_SECONDS = 5
_OURS = re.compile(r"tfcount\.[\w.]+Error: (.+?)(?: \[while running .*)?$", re.MULTILINE)


class BeamWriter:
    """A `prepare.ShardWriter`, for one use. `arguments` are Beam's own pipeline options."""

    def __init__(self, arguments: Sequence[str]) -> None:
        try:
            options = PipelineOptions(list(arguments))
            standard = options.view_as(StandardOptions)
            # DirectRunner now downloads Prism and hands over to it, which ignores the --direct_* options.
            self._is_local = (standard.runner or "direct").lower().removesuffix("runner") in ("direct", "fnapi")
            if self._is_local:
                standard.runner = _LOCAL_RUNNER
                _check_known(options)
            self._pipeline = beam.Pipeline(options=options)
        except (ImportError, ValueError) as error:
            raise TfcountError(f"Beam refuses its options: {' '.join(str(error).split())}") from error
        self._result: Any = None
        self._ends = queue.SimpleQueue[BaseException | None]()

    def __call__(self, job: Job, shards: Sequence[Shard]) -> None:
        with shared_job.share(job, shards) as shared, contextlib.ExitStack() as stack:
            (
                self._pipeline
                | "Shards" >> beam.Create([shard.number for shard in shards])  # It also spreads them over the workers.
                | "Write" >> beam.Map(shared.write_shard)
            )
            terminal = stack.enter_context(_local_workers(self._ends.put)) if self._is_local else sys.stderr
            threading.Thread(target=self._run, daemon=True).start()
            try:
                error = self._wait(shards, terminal)
            except KeyboardInterrupt:
                if self._result and not self._is_local:
                    self._result.cancel()  # Or the cluster would go on alone.
                raise
        if error:
            raise TfcountError(_cause(error)) from error

    def _run(self) -> None:
        try:
            self._result = self._pipeline.run()
            self._result.wait_until_finish()
            self._ends.put(None)
        except BaseException as error:  # Each runner has its own types.
            self._ends.put(error)

    def _wait(self, shards: Sequence[Shard], terminal: TextIO) -> BaseException | None:
        ours = {shard.receipt_file for shard in shards}
        with tqdm(total=len(shards), desc="Preparing", unit="shard", disable=None, file=terminal) as progress:
            while True:
                with contextlib.suppress(queue.Empty):
                    if not (error := self._ends.get(timeout=_PROGRESS_SECONDS)):
                        progress.update(len(shards) - progress.n)
                    return error
                with contextlib.suppress(OSError, TfcountError):  # A missed look must not end the run.
                    progress.update(len(ours.intersection(shards[0].folder.glob(RECEIPTS))) - progress.n)


def _check_known(options: PipelineOptions) -> None:
    """Beam only warns, since a cluster may know more options than it does."""
    if unknown := options.get_all_options(retain_unknown_options=True).keys() - PipelineOptions([]).get_all_options():
        raise ValueError(f"the local runner has no --{min(unknown)}.")


@contextlib.contextmanager
def _local_workers(report: Callable[[BaseException], None]) -> Iterator[TextIO]:
    """Hides their pages of logs, and reports one that dies, for which Beam would wait for ever. Yields the terminal."""

    def on_error(details: threading.ExceptHookArgs) -> None:
        is_worker = details.thread and details.thread.name == "run_worker"
        if verbose or not is_worker:
            usual(details)
        if is_worker:
            report(TfcountError("A Beam worker died, perhaps for want of memory. Run the same command again."))

    verbose = os.environ.get("TF_CPP_MIN_LOG_LEVEL") == "0"
    usual, threading.excepthook = threading.excepthook, on_error  # It stays, since other workers may die later.
    sys.stderr.flush()
    with open(os.dup(2), "w", encoding="utf-8") as terminal, open(os.devnull, "wb") as nowhere:
        if not verbose:
            os.dup2(nowhere.fileno(), 2)  # The workers inherit the descriptor.
        try:
            yield terminal
        finally:
            os.dup2(terminal.fileno(), 2)


def _cause(error: BaseException) -> str:
    """Runners quote the worker's whole traceback."""
    text = str(error).strip() or type(error).__name__
    if ours := _OURS.findall(text):
        return ours[-1]
    if isinstance(error, TfcountError):
        return text.partition(" [while running ")[0]
    return f"The Beam pipeline failed ({text.splitlines()[-1].rstrip('.')})."
