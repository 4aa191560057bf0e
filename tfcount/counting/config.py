"""The config keys of every counter, and what the verbs need to know of one before it is loaded."""

import dataclasses
import numbers
from typing import Any, ClassVar

from tfcount.configuration.schema import AT_LEAST_1, COUNTING, NOT_NEGATIVE, Config, Role, key


def check_limit(max_count: int | None) -> None:
    """Refuses a Python caller's argument, where it replaces the config's."""
    if max_count is not None and (not isinstance(max_count, numbers.Integral) or max_count < 1):
        raise ValueError(f"max_count must be a whole number, at least 1, not {max_count!r}.")


@dataclasses.dataclass(kw_only=True)
class CounterConfig(Config):
    task: ClassVar[str] = COUNTING
    needs_subject: ClassVar[bool] = True  # False if the counter answers any "how many", even with no noun in it
    learns_from_descriptions: ClassVar[bool] = False  # Whether `prepare --region_descriptions` is of use

    max_count: int = key("The highest count. In training, a higher label is taken as this.", AT_LEAST_1, Role.MODEL)
    interaction_units: int = key("The width of IRLC's interaction MLP.", AT_LEAST_1, Role.WEIGHTS)
    entropy_weight: float = key("The reward for IRLC's exploration.", NOT_NEGATIVE)
    interaction_weight: float = key("The penalty that keeps IRLC's interactions sparse.", NOT_NEGATIVE)
    absent_per_image: int = key("How many absent classes `prepare boxes` asks each image about.", NOT_NEGATIVE)

    @property
    def head_name(self) -> str:
        return "irlc"

    @property
    def is_blind(self) -> bool:
        """Whether the counter never looks at the photograph, as some baselines do not."""
        return False

    @property
    def rounds_products(self) -> bool:
        """Whether the backbone may compute in 8-bit integers."""
        return False

    def why_ignored(self, subject: str) -> str:
        """Ends the warning about a question's ignored words."""
        return f"this counts every {subject} in the picture"

    def patch_features(self) -> dict[str, Any]:
        """Returns the values that decide what an image's patches are. A record folder's fingerprint has this order."""
        values = {"backbone": self.backbone, "backbone_revision": self.backbone_revision, "image_size": self.image_size}
        return {**values, "int8": True} if self.rounds_products else values
