"""The config keys that train lessons. The model that they give is of the kind `counter`."""

import dataclasses

from tfcount.configuration.schema import AT_LEAST_1, NOT_NEGATIVE, Config, between, key
from tfcount.counting.tiled.evidence_v1.config import EvidenceConfig


@dataclasses.dataclass(kw_only=True)
class LessonsConfig(EvidenceConfig):
    kind, task_path = "lessons", "tfcount.counting.tiled.adapters.task:LessonsTask"

    lesson_units: int = key("The width of an adapter's hidden layer, as in the starting model's lessons.", AT_LEAST_1)
    lesson_zoom: int = key(
        "A lesson cuts N by N tiles. 0 chooses from the labels.", between(0, EvidenceConfig.MOST_ZOOM)
    )
    lesson_penalty: float = key("The penalty on a lesson's squared weights, over all its photographs.", NOT_NEGATIVE)
    folds: int = key("How many parts cross-validation divides the photographs into.", between(2, 10))
    count_weight: float = key("The weight of the error in a photograph's count.", NOT_NEGATIVE)
    guess_weight: float = key("Where no object is marked, the weight of taking the best picks for them.", NOT_NEGATIVE)
    batch_size: int = key("About how many tiles each lesson sees in a step.", AT_LEAST_1)

    @classmethod
    def starts_from(cls) -> type[Config]:
        return EvidenceConfig
