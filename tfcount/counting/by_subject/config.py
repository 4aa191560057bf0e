"""The config keys of a `SubjectCounter`."""

import dataclasses

from tfcount.configuration.schema import AT_LEAST_1, NOT_EMPTY, NOT_NEGATIVE, POSITIVE, CosineSchedule, Range, Role, key
from tfcount.counting.config import CounterConfig

_PROMPTS = Range("strings with one {}", lambda texts: bool(texts) and all(text.count("{}") == 1 for text in texts))


@dataclasses.dataclass(kw_only=True)
class SubjectCounterConfig(CounterConfig, CosineSchedule):
    int8: bool = key("Whether to round the backbone's products to 8-bit integers.", role=Role.MODEL, default=False)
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
    def rounds_products(self) -> bool:
        return self.int8
