"""Takes a counter's lessons apart, and puts a counter together with others."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tfcount.counting.tiled.config import TiledConfig
from tfcount.counting.tiled.model import TiledCounter

WithWeights = tuple[Any, dict[str, np.ndarray]]  # What is stored of a lesson, and its row of each weight


class Lessons(NamedTuple):
    of_adapters: list[WithWeights]
    of_matcher: list[WithWeights]


def lessons_besides(model: TiledCounter, new: Mapping[str, np.ndarray | None]) -> Lessons:
    """`new` has the new lessons' scenes by their keys. An earlier one on another survey stays beside them."""

    def kept(stored: Sequence[Any], layer: Any) -> list[WithWeights]:
        rows = [(lesson, {own.name: own.numpy()[at] for own in layer.weights}) for at, lesson in enumerate(stored)]
        return [row for at, row in enumerate(rows) if not any(replaces(key, *row) for key in layer.keys[at])]

    def replaces(key: str, lesson: Any, weights: dict[str, np.ndarray]) -> bool:
        return key in new and ((scene := new[key]) is None or scene @ weights["scenes"] >= lesson["least_likeness"])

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
