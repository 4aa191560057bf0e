"""The config keys of a `Captioner`."""

import dataclasses
import numbers
import os
from pathlib import Path
from typing import Any, Literal

from tfcount.configuration.schema import (
    AT_LEAST_1,
    CAPTIONING,
    NOT_NEGATIVE,
    POSITIVE,
    SHARE,
    CosineSchedule,
    Role,
    between,
    key,
)
from tfcount.errors import TfcountError
from tfcount.io import storage

MAX_BEAM = 1000
MAX_LENGTH_PENALTY = 10

_WEIGHTS, _MODEL = Role.WEIGHTS, Role.MODEL


def check_search(beam: int | None, length_penalty: float | None = None) -> None:
    """Refuses a Python caller's arguments, where they replace the config's."""
    if beam is not None and (not isinstance(beam, numbers.Integral) or not 1 <= beam <= MAX_BEAM):
        raise ValueError(f"beam must be a whole number from 1 to {MAX_BEAM}, not {beam!r}.")
    if length_penalty is not None and not 0 <= length_penalty <= MAX_LENGTH_PENALTY:
        raise ValueError(f"length_penalty must be from 0 to {MAX_LENGTH_PENALTY}, not {length_penalty!r}.")


@dataclasses.dataclass(kw_only=True)
class CaptionerConfig(CosineSchedule):
    task, kind, has_vocabulary = CAPTIONING, "captioner", True
    model_path, task_path = "tfcount.captioning.model:Captioner", "tfcount.captioning.task:CaptionerTask"

    pretrained: bool = key("False gives the backbone random weights, to try the wiring.", role=_WEIGHTS)
    colour_weight: float = key("The length of each cell's colour histogram. 0 leaves it out.", NOT_NEGATIVE, _WEIGHTS)
    map_cells: int = key("The map is averaged to this many cells a side. 0 leaves it.", NOT_NEGATIVE, _MODEL)
    map_scale: int = key(
        "Above 1, a CNN's map comes from a second pass at this many times `image_size`. Other backbones make one pass.",
        between(1, 8),
        _MODEL,
    )
    regions: Literal["grid", "proposals", "transformer"] = key("What the decoder attends to.", role=_WEIGHTS)
    pool_grid: bool = key("Whether a coarse grid averages the map's cells. The paper skips cells.", role=_MODEL)
    edge_model: str = key("A structured-edge model for EdgeBoxes. Without one, edges are gradients.", role=_MODEL)
    image_code: Literal["backbone", "regions", "first_region"] = key(
        "What starts the state: the backbone's summary, the regions' mean, or that summary carried as a region.",
        role=_WEIGHTS,
    )
    normalization: Literal["layer", "l2", "standard"] = key(
        "How regions and the image code are normalised.", role=_WEIGHTS
    )
    region_units: int = key("An MLP takes regions to this width. 0 leaves them as they are.", NOT_NEGATIVE, _WEIGHTS)
    region_context: bool = key("Whether each region is also told the image code.", role=_WEIGHTS)
    box_units: int = key("The width of the head that outlines words. 0 has none.", NOT_NEGATIVE, _WEIGHTS)
    feature_dropout: float = key("The dropout rate on regions and the image code.", SHARE, _MODEL)
    word_region: bool = key("Whether words are scored against regions.", role=_WEIGHTS)
    region_state: bool = key("Whether regions are scored against the state.", role=_WEIGHTS)
    feedback: Literal["none", "conditional", "marginal"] = key("The attention that feeds the state.", role=_WEIGHTS)
    min_word_count: int = key("How often a word must occur to enter the vocabulary.", AT_LEAST_1)
    max_words: int = key("The longest caption. Longer ones are cut in training.", AT_LEAST_1, _MODEL)
    beam: int = key("The width of the beam search.", between(1, MAX_BEAM), _MODEL)
    length_penalty: float = key("Captions rank by `log p / length ** this`.", between(0, MAX_LENGTH_PENALTY), _MODEL)
    sentence_rules: bool = key("Whether the search avoids slips of English grammar.", role=_MODEL)
    use_restval: bool = key('Whether the "train" split of Karpathy includes "restval".')
    flip: bool = key("Whether half of the training images are mirrored.")
    crop: float = key("The largest share to cut from each side's length. Above 0, steps run the backbone.", SHARE)
    captions_per_image: int = key("How many of an image's captions a step uses.", AT_LEAST_1)
    every_caption: bool = key("Whether an image with more captions comes up more often, to use all.")
    objective: Literal["likelihood", "self_critical"] = key("Whether to learn people's captions, or a high CIDEr.")
    label_smoothing: float = key("The share of each word's target that is spread over all words.", SHARE)
    box_weight: float = key("The weight of the loss on words' boxes, where records have any.", NOT_NEGATIVE)
    absent_weight: float = key("What naming an absent class takes from a sample's CIDEr.", NOT_NEGATIVE)
    guessed_words: tuple[str, ...] = key("Words that CIDEr pays for whether or not they are true, such as colours.")
    guess_weight: float = key("What each of those takes from a sample's CIDEr, if no reference has it.", NOT_NEGATIVE)
    samples: int = key("How many captions self-critical training samples per image.", AT_LEAST_1)
    temperature: float = key("Below 1, sampled captions stay nearer to what beam search would write.", POSITIVE)
    baseline: Literal["samples", "greedy"] = key("What a sample must beat: the others' mean, or the greedy caption.")
    fixed_convolution: bool = key(
        "Whether the convolution under a spatial transformer stays fixed while the backbone does."
    )
    backbone_learning_rate: float = key("Above 0, the backbone is fine-tuned at this peak rate.", NOT_NEGATIVE)

    @property
    def wanted_precision(self) -> str:
        """A rounded copy of the backbone's weights would fall behind while they are tuned."""
        return "float32" if self.backbone_learning_rate else self.backbone_precision

    @property
    def input_size(self) -> int:
        """The side of the pixels that the backbone is given."""
        return self.image_size * self.map_scale

    @property
    def cut(self) -> str:
        """Where the feature map is taken. On VGG-16 a spatial transformer replaces the last convolution."""
        if self.backbone != "vgg16":
            return "last"
        return "block5_conv2" if self.regions == "transformer" else "block5_conv3"

    def features(self) -> dict[str, Any]:
        """Returns the values that decide what the backbone gives. A record folder's fingerprint has this order."""
        names = ("backbone", "backbone_revision", "pretrained", "image_size", "colour_weight")
        # Records leave these out where they change nothing, and None is what a missing key is compared as.
        optional = {"map_cells": self.map_cells or None, "map_scale": self.map_scale if self.map_scale > 1 else None}
        return {**{name: self[name] for name in names}, "cut": self.cut, **optional}

    def complete(self) -> None:
        if not _is_convolutional(self.backbone):  # The others have a weight for each position, so one size.
            self.map_scale = 1
        if self.edge_model:  # The model folder names it, and may be used from anywhere.
            self.edge_model = os.path.abspath(os.path.expanduser(self.edge_model))
        if self.objective == "self_critical" and self.baseline == "samples" and self.samples < 2:
            raise TfcountError("The config's samples must be at least 2, since each is compared with the others.")


def _is_convolutional(backbone: str) -> bool:
    file = Path(backbone).expanduser() / "config.json"
    kind = storage.read_json(file, dict).get("architecture", "") if file.is_file() else Path(backbone).name
    return str(kind).startswith(("vgg16", "resnet"))
