"""The trained part of an `AnyHeadCounter`."""

from typing import Any

from tfcount.counting.by_subject.any_head.config import AnyHeadCounterConfig
from tfcount.counting.by_subject.head import SubjectScorer
from tfcount.counting.heads import count_layers
from tfcount.counting.top_regions import SubjectRegions
from tfcount.types import HeadOutputs


class AnyHead(SubjectScorer):
    """The scorer, and then the config's head, whose outputs it returns."""

    def __init__(self, config: AnyHeadCounterConfig, **kwargs: Any) -> None:
        super().__init__(config, **kwargs)
        self.count = count_layers.make(config)

    def call(self, regions: SubjectRegions, *, max_count: int | None = None, training: bool = False) -> HeadOutputs:
        scores, question, features = self.score(regions, training)
        limit = count_layers.limit_for(self.count, max_count)
        return self.count(scores, question, features, regions["boxes"], region_mask=regions["region_mask"], **limit)
