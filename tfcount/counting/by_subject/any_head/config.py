"""The config keys of an `AnyHeadCounter`."""

import dataclasses

from tfcount.configuration.schema import NOT_NEGATIVE, Role, key
from tfcount.counting.config import DetectorCounterConfig
from tfcount.counting.heads.config import HeadConfig
from tfcount.errors import TfcountError

_NO_EFFECT = "It has no effect, since every head learns from counts alone, with its own loss."


@dataclasses.dataclass(kw_only=True)
class AnyHeadCounterConfig(DetectorCounterConfig, HeadConfig):
    head: str = key("softcount, updown, irlc, or a layer's registered name.", role=Role.WEIGHTS)
    apart_weight: float = key(_NO_EFFECT, NOT_NEGATIVE)
    count_weight: float = key(_NO_EFFECT, NOT_NEGATIVE)
    box_weight: float = key(_NO_EFFECT, NOT_NEGATIVE)
    pick_weight: float = key(_NO_EFFECT, NOT_NEGATIVE)

    def complete(self) -> None:
        if self.is_blind:
            raise TfcountError(f"The head {self.head} looks at no regions. Train it with --config=howmany_{self.head}.")
