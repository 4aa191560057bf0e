"""The config keys of a `TaughtCounter`."""

import dataclasses

from tfcount.configuration.schema import AT_LEAST_1, NOT_NEGATIVE, Config, Role, between, key
from tfcount.counting.by_view.config import ViewCounterConfig


@dataclasses.dataclass(kw_only=True)
class TaughtCounterConfig(ViewCounterConfig):
    lesson_units: int = key("The width of a lesson's hidden layer.", AT_LEAST_1, Role.WEIGHTS)
    lesson_zoom: int = key(
        "A lesson cuts N by N parts. 0 chooses from the labels.", between(0, ViewCounterConfig.MOST_ZOOM)
    )
    lesson_penalty: float = key("The penalty on a lesson's squared weights, over all its photographs.", NOT_NEGATIVE)
    folds: int = key("How many parts cross-validation divides the photographs into.", between(2, 10))
    count_weight: float = key("The weight of the error in a photograph's count.", NOT_NEGATIVE)
    guess_weight: float = key("Where no object is marked, the weight of taking the best picks for them.", NOT_NEGATIVE)
    batch_size: int = key("About how many views each lesson sees in a step.", AT_LEAST_1)

    @classmethod
    def starts_from(cls) -> type[Config]:
        return ViewCounterConfig
