"""The config keys that train a matcher, and the rule by which a counter uses it."""

import dataclasses
from typing import Any, NamedTuple

from tfcount.configuration.schema import AT_LEAST_1, NOT_NEGATIVE, POSITIVE, Config, CosineSchedule, Range, Role, key
from tfcount.counting.config import CounterConfig
from tfcount.counting.tiled.config import TiledConfig

_RISING = Range("rising numbers from 1", lambda taps: bool(taps) and list(taps) == sorted(set(taps)) and taps[0] > 0)


@dataclasses.dataclass(kw_only=True)
class MatcherConfig(CounterConfig, CosineSchedule):
    kind, job_path = "matcher", "tfcount.counting.tiled.matching.data.tile_job:TileJob"
    model_path, task_path = TiledConfig.model_path, "tfcount.counting.tiled.matching.task:MatcherTask"

    image_size: int = key("A tile's side, in pixels.", AT_LEAST_1, Role.WEIGHTS)
    taps: tuple[int, ...] = key("The backbone's blocks whose patches are compared.", _RISING, Role.WEIGHTS)
    components: int = key("How many principal components are kept of each tap.", AT_LEAST_1, Role.WEIGHTS)
    units: int = key(
        "The width of the convolutions.", Range("even", lambda units: units % 2 == 0 < units), Role.WEIGHTS
    )
    num_regions: int = key("How many regions IRLC picks among in training, in each tile.", AT_LEAST_1)
    max_count: int = key("How many it picks among otherwise.", AT_LEAST_1, Role.MODEL)
    dropout: float = key(
        "How often a tile's own features are hidden, so that only its likeness to the exemplars is left.",
        Config.schema()["dropout"].within,
    )
    name_backbone: str = key("The SigLIP that checks a name, by its Hugging Face id or its folder.", role=Role.MODEL)
    name_revision: str = key("Its commit.", role=Role.MODEL)
    crowd_nouns: tuple[str, ...] = key(
        "What the detector has learned in crowds, and counts better by name.", role=Role.MODEL
    )
    any_nouns: tuple[str, ...] = key("Names that fit anything, and so are not checked.", role=Role.MODEL)
    lesson_steps: int = key("The steps in which `learn` tunes a copy of the head.", AT_LEAST_1, Role.MODEL)
    lesson_rate: float = key("Their peak learning rate.", POSITIVE, Role.MODEL)
    pick_weight: float = key("The weight of the log-likelihood that IRLC's picks are right.", NOT_NEGATIVE)
    self_critical_weight: float = key("The weight of IRLC's self-critical loss on a tile's count.", NOT_NEGATIVE)

    @classmethod
    def starts_from(cls) -> type[Config]:
        return TiledConfig

    def inherited(self, start: Config) -> dict[str, Any]:
        return {}

    def patch_features(self) -> dict[str, Any]:
        return super().patch_features() | {"taps": list(self.taps)}


class MatchingRule(NamedTuple):
    """A model stores these values, so the defaults reach new matchers alone."""

    # Tiles
    object_share: float = 0.135  # Of a tile's side, which an object should have
    largest_share: float = 0.2  # A photograph that would not fill one tile is enlarged until its objects have this.
    least_span: float = 72  # In pixels
    overlap: float = 0.22
    most_tiles: float = 130
    # Further passes
    own_examples: float = 3  # How many of the objects found join the exemplars, unless several were given,
    own_margin: float = 1.0  # of those with a higher margin.
    rescale: float = 1.4  # If their size differs from the exemplars' by more, the tiles are cut again.
    # When a name is counted by matching
    least_twins: float = 2.0  # The detector's best regions have this many like them,
    twins_of_few: float = 5.0  # or this many where it has counted only a few,
    strange_logit: float = -1.9  # or else it finds nothing, and its best negative classes are below this.
    sure_confidence: float = 0.55  # A first view that is surer stands, if the name fits.
    passing_share: float = 0.6  # A qualifier that fewer of the objects meet is left to the detector.
    least_matches: float = 5  # If it finds fewer, they are left to the detector too.
    # Finding exemplars
    largest_seed: float = 0.4  # Of a view's side. A larger box is of a group.
    tiny_seed: float = 0.038  # The detector draws smaller things too large.
    twins_power: float = 0.9  # How much a pick gains by being one of many alike
    clear_seed: float = 0.075  # For smaller seeds it looks closer,
    view_sides: float = 7  # at a view this many of them wide.
    sure_seed: float = 0.7  # A box with a higher score that no pass has found starts another,
    kept_score: float = 0.4  # and one that is still left is counted if it has this.
    # The name
    least_fit: float = -9.7  # SigLIP's mean logit for the photograph and a crop, below which it is a wrong one
    fit_scale: float = 1.5  # Of the logistic function that gives the probability that it is right
    wrong_name_doubt: float = 0.15  # If that is higher, the range of a wrong name reaches above 0.
    good_fit: float = -6.0  # Below this,
    least_seed_score: float = 0.3  # the seeds need this mean score.
    hopeless_fit: float = -15.0  # On the whole photograph, below which it does not look closer
    # The range
    reach_below: float = 0.5  # Multiplies the expected number of false boxes,
    reach_above: float = 1.0  # and that of misses.
    deviations: float = 1.0
    by_name: float = 1.5  # Multiplies both numbers where the exemplars were found, and not given.
    seeds_below: float = 0.35  # There the range also reaches this share of an unsure count down,
    seeds_above: float = 0.8  # and this up.
    disagreement: float = 0.5  # The share of its gap to the detector's own count that the range covers
    exactness: float = 1.0  # How quickly the confidence falls with them
