"""`tfcount.load` and what it returns. They are the same objects as those in `tfcount` itself."""

from tfcount.captioning.inference import LoadedCaptioner
from tfcount.counting.inference import LoadedCounter
from tfcount.workflows.load import load

__all__ = ["LoadedCaptioner", "LoadedCounter", "load"]
