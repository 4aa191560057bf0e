"""The table of model kinds. Their config classes are imported when they are needed, and need no TensorFlow."""

import dataclasses
import pkgutil
from collections.abc import Mapping
from typing import Any

from tfcount.configuration.schema import CAPTIONING, COUNTING, Config
from tfcount.errors import TfcountError

DEFAULT_NAMES = {COUNTING: "counter", CAPTIONING: "captioner"}  # Each task's shipped model, its config, and its kind


@dataclasses.dataclass(frozen=True)
class Variant:
    """A kind of model, with the `parts` that bring config keys of their own.

    Attributes:
        base_configs: The first of these that exists gives the values that a user's config leaves out.
    """

    kind: str
    parts: Mapping[str, str]
    config_path: str
    base_configs: tuple[str, ...]

    @property
    def config_class(self) -> type[Config]:
        return pkgutil.resolve_name(self.config_path)


_TILED, _PAPER = "tfcount.counting.tiled", "tfcount.counting.paper.config"
VARIANTS = [  # The first of each kind is its default.
    Variant("counter", {"head": "evidence_v1"}, f"{_TILED}.evidence_v1.config:EvidenceConfig", ("counter",)),
    Variant("lessons", {"head": "evidence_v1"}, f"{_TILED}.adapters.config:LessonsConfig", ("lessons",)),
    Variant("matcher", {"head": "centres_v1"}, f"{_TILED}.matching.config:MatcherConfig", ("matcher",)),
    Variant(
        "paper_counter", {"front_end": "question"}, f"{_PAPER}:QuestionConfig", ("howmany_{head}", "howmany_softcount")
    ),
    Variant("paper_counter", {"front_end": "subject"}, f"{_PAPER}:SubjectConfig", ("counter_heads",)),
    Variant("captioner", {}, "tfcount.captioning.config:CaptionerConfig", ("captioner",)),
]


def find(values: Mapping[str, Any], where: object, advice: str = "") -> Variant:
    """Returns the variant that a config names. Without a `kind`, it is that of its parts, or else of its `task`."""
    if (task := str(values.get("task", COUNTING))) not in DEFAULT_NAMES:
        raise TfcountError(f"{where}: task must be {' or '.join(DEFAULT_NAMES)}, not {task!r}.{advice}")
    tile_heads = [None, *(own.parts.get("head") for own in VARIANTS)]
    is_the_paper_s = "front_end" in values or values.get("head") not in tile_heads
    kind = values.get("kind", "paper_counter" if is_the_paper_s else DEFAULT_NAMES[task])
    if not (variants := [own for own in VARIANTS if own.kind == kind]):
        known = ", ".join(dict.fromkeys(own.kind for own in VARIANTS))
        raise TfcountError(f"{where}: kind must be one of {known}, not {kind!r}.{advice}")
    for variant in variants:
        if all(values.get(key, name) == name for key, name in variant.parts.items()):
            return variant
    (key,) = variants[0].parts
    advice = advice or " For another head on the same regions, use --config=counter_heads." * (key == "head")
    known = " or ".join(own.parts[key] for own in variants)
    raise TfcountError(f"{where}: the {key} of a {kind} must be {known}, not {values[key]!r}.{advice}")
