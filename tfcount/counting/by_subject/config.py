"""The config keys of a `SubjectCounter`."""

import dataclasses

from tfcount.counting.config import DetectorCounterConfig


@dataclasses.dataclass(kw_only=True)
class SubjectCounterConfig(DetectorCounterConfig):
    """It has no keys of its own."""
