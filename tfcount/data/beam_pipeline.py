"""Writes `prepare`'s shards as an Apache Beam pipeline, with one element for each."""

import contextlib
import re
from collections.abc import Sequence

from tfcount.data import shared_job
from tfcount.data.shards import Job, Shard
from tfcount.errors import TfcountError, first_line

try:
    import apache_beam as beam
    from apache_beam.options.pipeline_options import PipelineOptions, StandardOptions
    from apache_beam.runners.runner import create_runner
except ImportError as error:
    raise TfcountError(f'--beam needs `pip install "tfcount[beam]"` ({first_line(error)}).') from error

_OURS = re.compile(r"tfcount\.[\w.]+Error: (.+?)(?: \[while running .*)?$", re.MULTILINE)


class BeamWriter:
    """A `prepare.ShardWriter`. `arguments` are Beam's own pipeline options."""

    def __init__(self, arguments: Sequence[str]) -> None:
        try:
            self._options = PipelineOptions(list(arguments))
            standard = self._options.view_as(StandardOptions)
            # DirectRunner now downloads Prism and hands over to it, which ignores the --direct_* options.
            if (standard.runner or "direct").lower().removesuffix("runner") == "direct":
                standard.runner = "FnApiRunner"
            self._pipeline = beam.Pipeline(create_runner(standard.runner), self._options)
        except (ImportError, ValueError) as error:
            raise TfcountError(f"Beam refuses its options: {' '.join(str(error).split())}") from error

    def __call__(self, job: Job, shards: Sequence[Shard]) -> None:
        with shared_job.share(job, shards) as shared:
            (
                self._pipeline
                | "Shards" >> beam.Create([shard.number for shard in shards])  # It also spreads them over the workers.
                | "Write" >> beam.Map(shared.write_shard)
            )
            try:
                self._run()
            except TfcountError:
                raise
            except Exception as error:  # Each runner has its own types, and quotes the worker's traceback in them.
                ours = _OURS.findall(str(error))
                cause = ours[-1] if ours else f"The Beam pipeline failed ({_last_line(error)})."
                raise TfcountError(cause) from error

    def _run(self) -> None:
        result = self._pipeline.run()
        try:
            result.wait_until_finish()
        except KeyboardInterrupt:
            with contextlib.suppress(NotImplementedError):
                result.cancel()  # Or a cluster would go on alone.
            raise


def _last_line(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[-1].rstrip(".")
