"""Reads the value of `--augment`."""

import re
from collections.abc import Collection

from tfcount.errors import UsageError

_MOST_SCENES = 1_000_000


def parse(augment: str, kinds: Collection[str]) -> dict[str, int]:
    """Returns how many scenes to make of each of the `kinds` that is named."""
    parts = [re.fullmatch(r"\s*([a-z]+)\s*[:=]\s*(\d{1,9})\s*", part) for part in augment.lower().split(",")]
    numbers = {part[1]: int(part[2]) for part in parts if part and part[1] in kinds}
    if len(numbers) != len(parts) or not 0 < sum(numbers.values()) <= _MOST_SCENES:
        raise UsageError(
            f"--augment takes how many scenes to make of each kind ({', '.join(kinds)}), up to a million in "
            f"all, as in crops:500,{list(kinds)[-1]}:20, not {augment!r}."
        )
    return numbers
