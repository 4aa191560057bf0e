"""The config keys of the head `evidence_v1`."""

import dataclasses

from tfcount.configuration.schema import AT_LEAST_1, NOT_EMPTY, NOT_NEGATIVE, POSITIVE, SHARE, Role, key
from tfcount.counting.config import NEGATIVE_CLASSES
from tfcount.counting.tiled.config import TiledConfig


@dataclasses.dataclass(kw_only=True)
class EvidenceConfig(TiledConfig):
    head_path = "tfcount.counting.tiled.evidence_v1.head:EvidenceHead"

    rival_classes: tuple[str, ...] = key(NEGATIVE_CLASSES, NOT_EMPTY, Role.WEIGHTS)
    projection_units: int = key("The width that features and the query are projected to.", AT_LEAST_1, Role.WEIGHTS)
    interaction_units: int = key("The width of IRLC's interaction MLP.", AT_LEAST_1, Role.WEIGHTS)
    word_units: int = key("The width of a word's embedding.", AT_LEAST_1, Role.WEIGHTS)
    word_dropout: float = key("How often training hides a word, as if it were new.", SHARE, Role.MODEL)
    zero_weight: float = key("A count must be this many times as likely as 0, to be preferred.", POSITIVE, Role.MODEL)
    count_weight: float = key("The weight of the true count's negative log-likelihood.", NOT_NEGATIVE)
    box_weight: float = key("The weight of the box loss, which is added where there are boxes.", NOT_NEGATIVE)
    pick_weight: float = key("How much more a missed box costs than a wrong one, in the box loss.", NOT_NEGATIVE)
    entropy_weight: float = key("The reward for spreading probability over counts.", NOT_NEGATIVE)
    interaction_weight: float = key("The penalty that keeps IRLC's interactions sparse.", NOT_NEGATIVE)
