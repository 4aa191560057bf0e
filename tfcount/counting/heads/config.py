"""The config keys that name a head."""

import dataclasses
from typing import Any

from tfcount.configuration.schema import Range, Role, key
from tfcount.counting.config import CounterConfig

BLIND_HEADS = ("guess1", "lstm")
BUILT_IN_HEADS = (*BLIND_HEADS, "softcount", "updown", "irlc")

_ARGUMENTS = Range("arguments by name", lambda options: all(name.isidentifier() for name in options))


@dataclasses.dataclass(kw_only=True)
class HeadConfig(CounterConfig):
    head: str = key(f"{', '.join(BUILT_IN_HEADS)}, or a layer's registered name.", role=Role.WEIGHTS)
    head_options: dict[str, Any] = key("Further arguments for a layer of your own.", _ARGUMENTS, Role.WEIGHTS)

    @property
    def head_name(self) -> str:
        return self.head

    @property
    def is_blind(self) -> bool:
        return self.head in BLIND_HEADS
