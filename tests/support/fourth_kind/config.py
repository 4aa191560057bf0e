import dataclasses

from tfcount.configuration.schema import AT_LEAST_1, CosineSchedule, Role, key
from tfcount.counting.config import CounterConfig


@dataclasses.dataclass(kw_only=True)
class CellCounterConfig(CounterConfig, CosineSchedule):
    cells: int = key("The cells along each side.", AT_LEAST_1, Role.WEIGHTS)
