"""The config keys of every counter, and what the verbs need to know of one before it is loaded."""

import dataclasses
import numbers
import re
from typing import Any, ClassVar, Self

from tfcount.configuration.schema import (
    AT_LEAST_1,
    COUNTING,
    NOT_EMPTY,
    NOT_NEGATIVE,
    POSITIVE,
    Config,
    CosineSchedule,
    Range,
    Role,
    key,
)
from tfcount.errors import TfcountError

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
    if parts > 1 and config and not config.looks_closer:
        raise ZoomError(f"zoom must be auto or off for this model, which sees a photograph in one view, not {zoom!r}.")
    return parts


@dataclasses.dataclass(kw_only=True)
class CounterConfig(Config):
    task: ClassVar[str] = COUNTING
    needs_subject: ClassVar[bool] = True  # False if the counter answers any "how many", even with no noun in it
    learns_from_descriptions: ClassVar[bool] = False  # Whether `prepare --region_descriptions` is of use
    looks_closer: ClassVar[bool] = False  # Whether it counts in parts of a photograph too, and says how sure it is
    reads_qualifiers: ClassVar[bool] = False  # Whether it parses with `whole_question`
    MOST_ZOOM: ClassVar[int] = 16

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

    def why_ignored(self, subject: str) -> str:
        """Ends the warning about a question's ignored words."""
        return f"this counts every {subject} in the picture"

    def patch_features(self) -> dict[str, Any]:
        """Returns the values that decide what an image's patches are. A record folder's fingerprint has this order."""
        return {"backbone": self.backbone, "backbone_revision": self.backbone_revision, "image_size": self.image_size}


@dataclasses.dataclass(kw_only=True)
class DetectorCounterConfig(CounterConfig, CosineSchedule):
    """The keys of the counters that ask OWL-ViT for a noun's patches."""

    int8: bool = key("True gives int8, whatever `backbone_precision` says.", role=Role.MODEL, default=False)
    prompts: tuple[str, ...] = key("What OWL-ViT is asked. The first ranks the regions.", _PROMPTS, Role.WEIGHTS)
    rival_classes: tuple[str, ...] = key("The classes that a region could be instead.", NOT_EMPTY, Role.WEIGHTS)
    projection_units: int = key("The width that features and the query are projected to.", AT_LEAST_1, Role.WEIGHTS)
    unlikely_subjects: tuple[str, ...] = key("Things that training takes to be absent from images with box labels.")
    share_counts: float = key("The batches' share of questions with a count alone.", POSITIVE)
    share_boxes: float = key("The batches' share of classes with their boxes.", POSITIVE)
    share_absent: float = key("The batches' share of absent classes.", POSITIVE)
    apart_weight: float = key("The penalty on interactions between regions that do not touch.", NOT_NEGATIVE)
    count_weight: float = key("The weight of the self-critical loss where a count is the only label.", NOT_NEGATIVE)
    box_weight: float = key("The weight of the box loss, which is added where there are boxes.", NOT_NEGATIVE)
    pick_weight: float = key("How much more a missed box costs than a wrong one, in the box loss.", NOT_NEGATIVE)

    @property
    def wanted_precision(self) -> str:
        return "int8" if self.int8 else self.backbone_precision

    def computing_in(self, precision: Any) -> Self:
        return dataclasses.replace(self, backbone_precision=precision, int8=False)
