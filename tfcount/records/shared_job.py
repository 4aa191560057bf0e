"""Hands a job to workers in other processes or on other machines. Knows nothing of what runs them."""

import contextlib
import dataclasses
import functools
import hashlib
import pickle
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

from tfcount import startup
from tfcount.errors import TfcountError, first_line
from tfcount.io import storage
from tfcount.records.shards import Job, Shard

# Runners start several threads in a process. They share one backbone, and sources keep their place in a file.
_one_at_a_time = threading.Lock()


@dataclasses.dataclass(frozen=True)
class SharedJob:
    """Names a pickled job. With all its labels, the job itself is larger than runners let a pipeline be."""

    file: Path
    digest: str

    def write_shard(self, number: int) -> None:
        """Runs in a worker."""
        startup.share_gpu()  # A machine may have several workers.
        with _one_at_a_time:
            job, shards = _load(self)
            if not self.file.exists():  # Workers can outlive the command, and the folder may be another run's by now.
                raise TfcountError(f"{self.file.parent}: another run has taken it over.")
            if not shards[number].receipt():  # A runner repeats a whole bundle when part of it fails.
                shards[number].write(job)


@contextlib.contextmanager
def share(job: Job, shards: Sequence[Shard]) -> Iterator[SharedJob]:
    """Keeps the job beside the shards, which is a place that every worker must reach anyway."""
    versions = ((image, job.source.version(image)) for shard in shards for image in shard.images)
    sample = next(((image, version) for image, version in versions if version), None)
    content = pickle.dumps((job, {shard.number: shard for shard in shards}, sample))
    digest = hashlib.sha256(content).hexdigest()
    file = shards[0].folder / f".job.{digest[:16]}.partial"  # Named so that the next run removes it after a kill
    try:
        with storage.writing(file):
            file.write_bytes(content)
        yield SharedJob(file, digest)
    finally:
        with contextlib.suppress(OSError, TfcountError):
            file.unlink()


@functools.lru_cache(maxsize=1)
def _load(shared: SharedJob) -> tuple[Job, dict[int, Shard]]:
    """Once in each process, and so its backbone too."""
    try:
        content = shared.file.read_bytes()
    except OSError as error:
        raise TfcountError(
            f"{shared.file.parent}: a worker cannot read this folder ({first_line(error)}). Name an output that every "
            "worker can reach."
        ) from error
    # Unpickling runs code, so it takes only the bytes that the pipeline vouches for.
    if hashlib.sha256(content).hexdigest() != shared.digest:
        raise TfcountError(f"{shared.file}: changed since the pipeline started.")
    job, shards, sample = pickle.loads(content)
    # Or a worker that lacks the images would skip them all as missing.
    if sample and job.source.version(sample[0]) != sample[1]:
        raise TfcountError(
            f"{job.source.path}: a worker does not find the same {sample[0]} there. Name inputs that every worker can "
            "reach."
        )
    return job, shards
