"""Turns captioning records into training batches, reading each image's record only when a batch needs it."""

import dataclasses
import sys
from collections.abc import Callable, Sequence
from typing import NotRequired

import numpy as np
import tensorflow as tf

from tfcount.captioning import caption_records
from tfcount.captioning.augment import View
from tfcount.captioning.config import CaptionerConfig
from tfcount.formats.examples import RegionCaption
from tfcount.images import edge_boxes
from tfcount.images.decode import read_image
from tfcount.images.resize import resize
from tfcount.records.record_folder import Location, RecordFolder, read_all
from tfcount.text import ptb
from tfcount.training import batching
from tfcount.types import Encoding, Tensor

# Turns an image's captions and objects into the arrays that a loss needs
Labeller = Callable[[Sequence[Sequence[str]], Sequence[RegionCaption]], dict[str, np.ndarray]]


@dataclasses.dataclass(frozen=True)
class CaptionExample:
    """One image: its name, where its record is, and the words of each of its captions."""

    image: str
    location: Location
    captions: list[list[str]]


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
        captioned = caption_records.parse(serialized).captioned
        captions = [list(map(sys.intern, ptb.words(caption))) for caption in captioned.captions]
        examples.append(CaptionExample(captioned.image, location, captions))
    return examples


def in_groups(examples: Sequence[CaptionExample], size: int) -> list[CaptionExample]:
    """Gives an image an example for each `size` of its captions, so that an epoch uses them all."""
    starts = ((example, start) for example in examples for start in range(0, len(example.captions), size))
    return [dataclasses.replace(example, captions=example.captions[start : start + size]) for example, start in starts]


def batches(
    examples: Sequence[CaptionExample],
    config: CaptionerConfig,
    label: Labeller,
    from_pixels: bool,
    first_step: int,
    part: batching.BatchPart = batching.WHOLE,
) -> tf.data.Dataset:
    """Makes `CaptionBatch`es, in a new order in each epoch. `label` gets some of each image's captions."""

    def make_row(position: int) -> dict[str, np.ndarray]:
        example = examples[batching.shuffled_index(config.seed, len(examples), position)]
        random = np.random.default_rng([config.seed, position, 3])
        view, record = View.draw(random, config.flip, config.crop), caption_records.parse(example.location.read())
        if from_pixels:
            row = {"pixels": resize(view.of_pixels(read_image(record.encoded)), config.input_size).numpy()}
        else:
            row = record.encoding(view.is_mirrored)
        if config.regions == "proposals":
            row["proposals"] = edge_boxes.pad(view.of_boxes(record.proposals), config.num_regions)
        objects = [
            RegionCaption(own.text, tuple(view.of_boxes(np.array([own.box]))[0])) for own in record.objects or ()
        ]
        chosen = random.permutation(len(example.captions))[: config.captions_per_image]
        return row | label([example.captions[number] for number in chosen], objects)

    def make_batch(step: int) -> dict[str, np.ndarray]:
        rows = [make_row(step * config.batch_size + offset) for offset in part.rows(config.batch_size)]
        return {name: np.stack([row[name] for row in rows]) for name in rows[0]}

    return batching.dataset(range(first_step, config.max_steps), make_batch)


def padded(rows: Sequence[Sequence[int]], shape: tuple[int, int]) -> np.ndarray:
    """Token ids cut to `shape`, with -1 where there is none."""
    array = np.full(shape, -1, np.int32)
    for target, row in zip(array, rows, strict=False):
        target[: len(row)] = row[: shape[1]]
    return array
