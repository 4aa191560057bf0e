"""Takes a counter's lessons apart, and puts a counter together with others."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tfcount.counting.tiled.config import TiledConfig
from tfcount.counting.tiled.model import TiledCounter

WithWeights = tuple[Any, dict[str, np.ndarray]]  # What is stored of a lesson, and its row of each weight


class Lessons(NamedTuple):
    of_adapters: list[WithWeights]
    of_matcher: list[WithWeights]


def lessons_besides(model: TiledCounter, keys: Collection[str]) -> Lessons:
    def kept(stored: Sequence[Any], layer: Any) -> list[WithWeights]:
        rows = (at for at in range(len(stored)) if set(keys).isdisjoint(layer.keys[at]))
        return [(stored[at], {own.name: own.numpy()[at] for own in layer.weights}) for at in rows]

    of_matcher = kept(model.matcher.stored["lessons"], model.matcher.lessons) if model.matcher else []
    return Lessons(kept(model.arguments()["lessons"], model.adapters), of_matcher)


def with_lessons(start: TiledCounter, config: TiledConfig, lessons: Lessons, backbone_dir: Path | None) -> TiledCounter:
    """Returns `start` with these lessons in place of its own."""
    arguments: Any = start.arguments() | {"lessons": [lesson for lesson, _ in lessons.of_adapters]}
    if start.matcher:
        arguments["matcher"]["lessons"] = [lesson for lesson, _ in lessons.of_matcher]
    model = TiledCounter(config, **arguments, backbone_dir=backbone_dir, with_backbone=False)
    own = model.stored_weights() | model.backbone_weights(tuned := start.backbone_weights())
    for name, weight in (start.stored_weights() | tuned).items():
        if not name.startswith(("lessons/", "match_lessons/")):
            own[name].assign(weight)
    for layer, rows in zip((model.adapters, model.matcher and model.matcher.lessons), lessons, strict=True):
        for weight in layer.weights if layer else ():
            weight.assign(np.stack([weights[weight.name] for _, weights in rows]))
    return model
