"""Turns captioning records into training batches. Only the labels stay in memory; features are read when needed."""

import dataclasses
import sys
from collections.abc import Callable, Sequence
from typing import NotRequired

import numpy as np
import tensorflow as tf

from tfcount.captioning import augment, caption_records, record_pixels
from tfcount.captioning.augment import Views
from tfcount.captioning.config import CaptionerConfig
from tfcount.formats.examples import RegionCaption
from tfcount.records.mapped import Field, Shards
from tfcount.records.record_folder import Location, RecordFolder, read_all
from tfcount.text import ptb
from tfcount.training import batching
from tfcount.types import Encoding, Tensor

# Makes the arrays that a loss needs. It takes a batch's examples `(B,)`, their views, and their chosen captions
# `(B, C)`, which are numbered through all examples and padded with -1.
Labeller = Callable[[Tensor, Views, Tensor], dict[str, Tensor]]


@dataclasses.dataclass(frozen=True)
class CaptionExample:
    """One image: where its record and its arrays are, each caption's words, and each class's largest object."""

    image: str
    location: Location
    captions: list[list[str]]
    objects: list[RegionCaption]
    arrays: dict[str, Location]
    orientation: int  # From `graph_orientation`


class CaptionBatch(Encoding):
    """With `pixels`, a batch has no stored features. It has the labels of one objective, padded with -1."""

    pixels: NotRequired[Tensor]
    token_ids: NotRequired[Tensor]  # (B, captions, T)
    references: NotRequired[Tensor]  # (B, captions, T)
    is_absent: NotRequired[Tensor]  # (B, classes)
    named_at: NotRequired[Tensor]  # (B, K), the places of the first caption's words that name a labelled object
    named_boxes: NotRequired[Tensor]  # (B, K, 4)


def index(folders: Sequence[RecordFolder]) -> list[CaptionExample]:
    examples = []
    for location, serialized in read_all(folders, "Reading captions"):
        record = caption_records.parse(serialized)
        captions = [list(map(sys.intern, ptb.words(caption))) for caption in record.captioned.captions]
        largest = {own.text: own for own in sorted(record.objects or (), key=area)}
        arrays = {
            name: location.of(own, serialized) for name, own in (record.views | {"proposals": record.proposals}).items()
        }
        facts = list(largest.values()), arrays, record_pixels.graph_orientation(record.encoded)
        examples.append(CaptionExample(record.captioned.image, location, captions, *facts))
    return examples


def area(thing: RegionCaption) -> float:
    return (thing.box[2] - thing.box[0]) * (thing.box[3] - thing.box[1])


def in_groups(examples: Sequence[CaptionExample], size: int) -> list[CaptionExample]:
    """Gives an image an example for each `size` of its captions, so that an epoch uses them all."""
    starts = ((example, start) for example in examples for start in range(0, len(example.captions), size))
    return [dataclasses.replace(example, captions=example.captions[start : start + size]) for example, start in starts]


def feature_fields(examples: Sequence[CaptionExample], shards: Shards) -> dict[str, Field]:
    """Returns each image's `feature_map` and `image_code`, which its mirror image's may follow."""
    views = caption_records.parse(examples[0].location.read()).views
    return {
        name: Field(shards, [own.arrays[name] for own in examples], "<f2", v.shape[1:]) for name, v in views.items()
    }


class CaptionBatches:
    """Makes `CaptionBatch`es, in a new order in each epoch. `label` gets some of each image's captions."""

    def __init__(
        self, examples: Sequence[CaptionExample], config: CaptionerConfig, label: Labeller, from_pixels: bool
    ) -> None:
        self._config, self._label, self._total = config, label, len(examples)
        numbers = [len(example.captions) for example in examples]
        self._numbers, self._most = batching.in_memory(numbers, np.int32), max(numbers)
        self._firsts = batching.in_memory(np.cumsum(numbers) - numbers, np.int32)
        shards, self._pixels, self._proposals = Shards(own.location for own in examples), None, None
        self._features = {} if from_pixels else feature_fields(examples, shards)
        if from_pixels:
            records, orientations = [own.location for own in examples], [own.orientation for own in examples]
            self._pixels = record_pixels.RecordPixels(records, orientations, config.input_size)
        if config.regions == "proposals":
            self._proposals = Field(shards, [e.arrays["proposals"] for e in examples], "<f4", (config.num_regions, 4))

    def shuffled(self, first_step: int, part: batching.BatchPart = batching.WHOLE) -> tf.data.Dataset:
        config = self._config

        def make_batch(step: Tensor) -> dict[str, Tensor]:
            rows = part.of(batching.shuffled(config.seed, step, config.batch_size, self._total))
            draws = part.of(batching.uniforms(config.seed, step, config.batch_size, augment.DRAWS + self._most))
            views = Views.of(draws, config.flip, config.crop)
            batch = {name: field.read(rows, views.is_mirrored) for name, field in self._features.items()}
            if self._pixels:
                batch["pixels"] = self._pixels.read(rows, views)
            if self._proposals:
                batch["proposals"] = views.of_boxes(self._proposals.read(rows))
                batch["proposals"] *= tf.cast(self._proposals.mask(rows), tf.float32)[..., None]
            is_real = tf.sequence_mask(tf.gather(self._numbers, rows), self._most)
            number = min(config.captions_per_image, self._most)
            chosen = batching.first_at_random(draws[:, augment.DRAWS :], is_real, number)
            return batch | self._label(
                rows, views, tf.where(chosen < 0, -1, tf.gather(self._firsts, rows)[:, None] + chosen)
            )

        return batching.dataset(range(first_step, config.max_steps), make_batch)


def padded(rows: Sequence[Sequence[int]], shape: tuple[int, int]) -> np.ndarray:
    """Token ids cut to `shape`, with -1 where there is none."""
    array = np.full(shape, -1, np.int32)
    for target, row in zip(array, rows, strict=False):
        target[: len(row)] = row[: shape[1]]
    return array
