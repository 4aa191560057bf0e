"""Turns captioning records into training batches, reading each image's record only when a batch needs it."""

import dataclasses
import functools
import sys
from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf
from tqdm import tqdm

from tfcount.captioning import caption_records
from tfcount.captioning.augment import View
from tfcount.configuration import Config
from tfcount.images import edge_boxes
from tfcount.images.decode import read_image
from tfcount.images.resize import resize
from tfcount.records.record_folder import Location, RecordFolder
from tfcount.text import ptb
from tfcount.training import batching

# Turns an image's captions into the arrays that a loss needs
Labeller = Callable[[Sequence[Sequence[str]]], dict[str, np.ndarray]]


@dataclasses.dataclass(frozen=True)
class Example:
    """One image: its name, where its record is, and the words of each of its captions."""

    image: str
    location: Location
    captions: list[list[str]]


def index(folders: Sequence[RecordFolder]) -> list[Example]:
    records = (record for folder in folders for record in folder.records())
    total, examples = sum(folder.manifest["num_images"] for folder in folders), []
    for location, serialized in tqdm(records, "Reading captions", total, False, unit="image", disable=None):
        captioned = caption_records.parse(serialized).captioned
        captions = [list(map(sys.intern, ptb.words(caption))) for caption in captioned.captions]
        examples.append(Example(captioned.image, location, captions))
    return examples


def batches(
    examples: Sequence[Example],
    config: Config,
    label: Labeller,
    from_pixels: bool,
    first_step: int,
    shard: batching.Shard = batching.WHOLE,
) -> tf.data.Dataset:
    """Goes through the images in a new order in each epoch.

    A batch has `pixels`, or the stored `feature_map` and `image_code`; `proposals` if the model attends to them; and
    what `label` makes of up to `captions_per_image` of each image's captions.
    """

    @functools.lru_cache(2)
    def order(epoch: int) -> np.ndarray:
        return np.random.default_rng([config.seed, epoch, 2]).permutation(len(examples))

    def make_row(position: int) -> dict[str, np.ndarray]:
        example = examples[order(position // len(examples))[position % len(examples)]]
        random = np.random.default_rng([config.seed, position, 3])
        view, record = View.draw(random, config.flip, config.crop), caption_records.parse(example.location.read())
        if from_pixels:
            row = {"pixels": resize(view.of_pixels(read_image(record.encoded)), config.image_size).numpy()}
        else:
            row = record.encoding(view.is_mirrored)
        if config.regions == "proposals":
            row["proposals"] = edge_boxes.pad(view.of_boxes(record.proposals), config.num_regions)
        chosen = random.permutation(len(example.captions))[: config.captions_per_image]
        return row | label([example.captions[number] for number in chosen])

    def make_batch(step: int) -> dict[str, np.ndarray]:
        rows = [make_row(step * config.batch_size + offset) for offset in shard.rows(config.batch_size)]
        return {name: np.stack([row[name] for row in rows]) for name in rows[0]}

    return batching.dataset(range(first_step, config.max_steps), make_batch)


def padded(rows: Sequence[Sequence[int]], shape: tuple[int, int]) -> np.ndarray:
    """Token ids cut to `shape`, with -1 where there is none."""
    array = np.full(shape, -1, np.int32)
    for target, row in zip(array, rows, strict=False):
        target[: len(row)] = row[: shape[1]]
    return array
