"""The config keys of every counter, and what the verbs need to know of one before it is loaded."""

import dataclasses
import numbers
import re
from typing import Any, ClassVar

from tfcount.configuration.schema import (
    AT_LEAST_1,
    COUNTING,
    NOT_NEGATIVE,
    POSITIVE,
    Config,
    CosineSchedule,
    Range,
    Role,
    key,
)
from tfcount.errors import TfcountError

NEGATIVE_CLASSES = "The negative classes, which a region could be instead of the subject."
_PROMPTS = Range("strings with one {}", lambda texts: bool(texts) and all(text.count("{}") == 1 for text in texts))


def check_limit(max_count: int | None) -> None:
    """Refuses a Python caller's argument, where it replaces the config's."""
    if max_count is not None and (not isinstance(max_count, numbers.Integral) or max_count < 1):
        raise ValueError(f"max_count must be a whole number, at least 1, not {max_count!r}.")


class ZoomError(TfcountError, ValueError):
    """A `zoom` is none of the possible values, or does not suit the model."""


def parse_zoom(zoom: str | int, config: "CounterConfig | None" = None) -> int:
    """Returns the parts along each side, or 0 to leave that to the model. Raises `ZoomError` with the cause."""
    text = str(zoom).strip().lower()
    parts = {"auto": 0, "off": 1}.get(text, int(text) or -1 if re.fullmatch("[0-9]{1,3}", text) else -1)
    if not 0 <= parts <= CounterConfig.MOST_ZOOM:
        raise ZoomError(f"zoom must be auto, off, or a whole number from 1 to {CounterConfig.MOST_ZOOM}, not {zoom!r}.")
    if parts > 1 and config and not config.is_tiled:
        raise ZoomError(f"zoom must be auto or off for this model, which sees a photograph whole, not {zoom!r}.")
    return parts


@dataclasses.dataclass(kw_only=True)
class CounterConfig(Config):
    task = COUNTING
    needs_subject: ClassVar[bool] = True  # False for an LSTM on proposals, which answers any "how many"
    is_tiled: ClassVar[bool] = False  # Whether it is a `TiledCounter`'s, which reads qualifiers and gives a range
    job_path: ClassVar[str] = ""  # Names the `Job` that writes its records, if they are not of whole photographs
    MOST_ZOOM: ClassVar[int] = 16

    head: str = key("What counts among the regions.", role=Role.WEIGHTS)
    max_count: int = key("The highest count. In training, a higher label is taken as this.", AT_LEAST_1, Role.MODEL)
    absent_per_image: int = key("How many absent classes `prepare boxes` asks each image about.", NOT_NEGATIVE)

    @property
    def counts_in_steps(self) -> bool:
        return True

    @property
    def is_blind(self) -> bool:
        """Whether the counter never looks at the photograph, as some baselines do not."""
        return False

    def why_ignored(self, subject: str) -> str:
        """Ends the warning about a question's ignored words."""
        return f"this counts every {subject} in the picture"

    def patch_features(self) -> dict[str, Any]:
        """Returns the values that decide what an image's patches are. A record folder's fingerprint has this order."""
        return {"backbone": self.backbone, "backbone_revision": self.backbone_revision, "image_size": self.image_size}


@dataclasses.dataclass(kw_only=True)
class DetectorConfig(CounterConfig, CosineSchedule):
    """The keys of the counters that ask OWL-ViT for a noun's patches."""

    prompts: tuple[str, ...] = key("What OWL-ViT is asked. The first ranks the regions.", _PROMPTS, Role.WEIGHTS)
    unlikely_subjects: tuple[str, ...] = key("Things that training takes to be absent from images with box labels.")
    share_counts: float = key("The batches' share of questions with a count alone.", POSITIVE)
    share_boxes: float = key("The batches' share of classes with their boxes.", POSITIVE)
    share_absent: float = key("The batches' share of absent classes.", POSITIVE)
