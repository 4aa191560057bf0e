"""The config keys of a `TiledCounter`, whatever its head, and the rule by which it cuts and merges tiles."""

import dataclasses
from typing import ClassVar, NamedTuple

from tfcount.configuration.schema import AT_LEAST_1, NOT_NEGATIVE, POSITIVE, SHARE, Role, key
from tfcount.counting.config import DetectorConfig


@dataclasses.dataclass(kw_only=True)
class TiledConfig(DetectorConfig):
    """A head has a subclass, with its own keys and with `head_path`, which names its `TileHead` as "module:Class"."""

    kind, is_tiled = "counter", True
    model_path, task_path = "tfcount.counting.tiled.model:TiledCounter", "tfcount.counting.tiled.task:TiledTask"
    head_path: ClassVar[str]

    max_count: int = key("The highest count.", AT_LEAST_1, Role.MODEL)
    num_regions: int = key("How many regions training gives a question about a few objects.", AT_LEAST_1, Role.MODEL)
    view_regions: int = key("How many regions the head gets otherwise, in each tile.", AT_LEAST_1, Role.MODEL)
    word_buckets: int = key("How many word ids there are. A word's hash chooses one.", AT_LEAST_1, Role.WEIGHTS)
    crowded_view: float = key("A tile that seems to hold more objects is cut again.", POSITIVE, Role.MODEL)
    max_views: int = key("The most tiles that one kind of thing is counted in.", AT_LEAST_1, Role.MODEL)
    spread: float = key("The share of an unsure count that its range has on each side.", NOT_NEGATIVE, Role.MODEL)
    least_zero: float = key("It answers 0 only if that is at least this likely, or no box is.", SHARE, Role.MODEL)
    share_qualified: float = key("The batches' share of qualified questions with their boxes.", POSITIVE)
    share_many: float = key("The batches' share of examples with all `view_regions`, such as crowded ones.", SHARE)

    @property
    def most_of_few(self) -> float:
        """More objects than this are many. An object often has two or three regions."""
        return 0.4 * self.num_regions

    def why_ignored(self, subject: str) -> str:
        return "the count does not depend on these words"


class TilingRule(NamedTuple):
    """A model stores these values, so the defaults reach new models alone."""

    # Cutting
    margin: float = 0.1  # What a tile shows beyond its cell, as a share of the cell's side
    long_aspect: float = 2.2  # A longer cell is cut along its length,
    tile_aspect: float = 1.35  # into cells of about this aspect ratio,
    most_along: float = 16  # and no more than these.
    smallest_tile: float = 44  # In pixels
    reduced: float = 1.3  # A tile that is downscaled by more is cut for fewer objects:
    reduced_divisor: float = 2  # `crowded_view` is divided by this.
    much_reduced: float = 2
    much_reduced_divisor: float = 5
    small_area: float = 0.01  # Of a tile, which is about two patches by two
    small_objects: float = 1.2  # A much reduced tile is also cut if it expects more objects that small.
    # Merging
    large_side: float = 0.6  # Of a smaller tile's. Such an object would be cut up, so it is counted before the cut,
    large_score: float = 0.5  # if it scores above this.
    full_share: float = 0.75  # A tile that counts this share of its regions may have run out of them.
    centre_slack: float = 0.15  # How far, in its own size, an object's centre may lie outside its cell
    tiles_iou: float = 0.4  # Above this, two tiles' boxes are of one object,
    kinds_iou: float = 0.7  # and likewise two kinds'.
    # Confidence
    sure_score: float = 0.9  # Below this, "the left one" may be none.
    unread_confidence: float = 0.75  # What is left of it where some words were not read
    range_deviations: float = 3.3  # The width of a range, in standard deviations
    few: float = 8  # `spread` applies to the objects beyond these,
    spread_below: float = 0.8  # and is multiplied by these, since misses are commoner than false boxes.
    spread_above: float = 1.25
    least_confidence: float = 0.02
