"""The config keys of a `ViewCounter`."""

import dataclasses
from typing import ClassVar

from tfcount.configuration.schema import AT_LEAST_1, NOT_NEGATIVE, POSITIVE, SHARE, Role, key
from tfcount.counting.config import DetectorCounterConfig

_NO_EFFECT = "It has no effect here. It is accepted so that commands for `counter_v1` still run."


@dataclasses.dataclass(kw_only=True)
class ViewCounterConfig(DetectorCounterConfig):
    looks_closer: ClassVar[bool] = True
    reads_qualifiers: ClassVar[bool] = True

    max_count: int = key("The highest count.", AT_LEAST_1, Role.MODEL)
    num_regions: int = key("How many regions training gives a question about a few objects.", AT_LEAST_1, Role.MODEL)
    view_regions: int = key("How many regions the head gets otherwise, in each view.", AT_LEAST_1, Role.MODEL)
    word_units: int = key("The width of a word's embedding.", AT_LEAST_1, Role.WEIGHTS)
    word_buckets: int = key("How many embeddings there are. A word's hash chooses one.", AT_LEAST_1, Role.WEIGHTS)
    word_dropout: float = key("How often training hides a word, as if it were new.", SHARE, Role.MODEL)
    crowded_view: float = key("A view that seems to hold more objects is cut into parts.", POSITIVE, Role.MODEL)
    max_views: int = key("The most views that one kind of thing is counted in.", AT_LEAST_1, Role.MODEL)
    spread: float = key("The share of an unsure count that its range has on each side.", NOT_NEGATIVE, Role.MODEL)
    zero_weight: float = key("A count must be this many times as likely as 0, to be preferred.", POSITIVE, Role.MODEL)
    share_qualified: float = key("The batches' share of qualified questions with their boxes.", POSITIVE)
    share_many: float = key("The batches' share of examples with all `view_regions`, such as crowded ones.", SHARE)
    count_weight: float = key("The weight of the true count's negative log-probability.", NOT_NEGATIVE)
    entropy_weight: float = key("The reward for spreading probability over counts.", NOT_NEGATIVE)
    samples: int = key(_NO_EFFECT, AT_LEAST_1)
    apart_weight: float = key(_NO_EFFECT, NOT_NEGATIVE)

    @property
    def most_of_few(self) -> float:
        """More objects than this are many. An object often has two or three regions."""
        return 0.4 * self.num_regions

    def why_ignored(self, subject: str) -> str:
        return "the count does not depend on these words"
