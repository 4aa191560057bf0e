"""Turns records of object proposals into batches. Only the words stay in memory; regions are read when needed."""

import dataclasses
import logging
from collections.abc import Sequence
from typing import NotRequired

import numpy as np
import tensorflow as tf

from tfcount.counting.data import question_records
from tfcount.counting.paper import caption_grounding
from tfcount.counting.paper.config import QuestionConfig
from tfcount.formats.examples import Question
from tfcount.records.mapped import Field, Shards
from tfcount.records.record_folder import Location, RecordFolder, read_all
from tfcount.text import question_words
from tfcount.text.question_words import WordIds
from tfcount.training import batching
from tfcount.training.batching import in_memory
from tfcount.types import Regions, Tensor

_AT_ONCE = 4096

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Image:
    """Where its proposals are, and those of its captions that have a proposal, with the index of each one's."""

    name: str
    features: Location
    boxes: Location
    num_regions: int
    captions: list[str]
    caption_regions: np.ndarray


@dataclasses.dataclass(frozen=True)
class QuestionExample:
    """`reading` is the question's words as the model gets them, or "" if it asks for no count."""

    image: Image
    question: Question
    reading: str


class QuestionBatch(Regions):
    """The last four are for caption grounding, of C captions in each of G images."""

    words: Tensor  # (B, T)
    count: Tensor  # (B,)
    caption_images: NotRequired[Tensor]  # (G,), rows of the batch
    caption_words: NotRequired[Tensor]  # (G, C, T)
    caption_regions: NotRequired[Tensor]  # (G, C), with -1 for padding
    caption_shares: NotRequired[Tensor]  # (G, C), each caption's weight in the means


def index(
    folders: Sequence[RecordFolder], config: QuestionConfig, with_captions: bool = False
) -> list[QuestionExample]:
    pairs, described, assigned = [], 0, 0
    for location, serialized in read_all(folders, "Reading questions"):
        record = question_records.parse(serialized)
        captions = record.captions if with_captions else []
        regions = caption_grounding.assign([caption.box for caption in captions], np.asarray(record.regions.boxes))
        texts = [caption.text for caption, region in zip(captions, regions, strict=True) if region >= 0]
        words = [text.decode() for text in _split(texts).numpy()] if texts else []
        features, boxes = (
            location.of(np.asarray(own), serialized) for own in (record.regions.features, record.regions.boxes)
        )
        image = Image(record.image, features, boxes, len(record.regions.features), words, regions[regions >= 0])
        pairs += [(image, question) for question in record.questions]
        described, assigned = described + len(captions), assigned + len(texts)
    if described:
        _log.info("%d of %d region descriptions have a proposal at IoU 0.5, and are used.", assigned, described)
    texts, readings = [question.text for _, question in pairs], []
    for start in range(0, len(texts), _AT_ONCE):
        parts = question_words.parse(tf.constant(texts[start : start + _AT_ONCE]), config.max_words)
        readings += [text.decode() for text in parts["reading"].numpy()]
    return [QuestionExample(*pair, reading) for pair, reading in zip(pairs, readings, strict=True)]


_split = tf.function(question_words.split, [tf.TensorSpec([None], tf.string)], autograph=False)


class Batches:
    """Makes `QuestionBatch`es of some examples, which are all padded to `num_regions`."""

    def __init__(
        self, examples: Sequence[QuestionExample], config: QuestionConfig, word_ids: WordIds, num_regions: int
    ) -> None:
        self._config, self._total = config, len(examples)
        images = list({id(example.image): example.image for example in examples}.values())
        numbers, shards = {id(own): number for number, own in enumerate(images)}, Shards(own.boxes for own in images)
        width = images[0].features.size // (2 * images[0].num_regions)
        self._features = Field(shards, [own.features for own in images], "<f2", (num_regions, width))
        self._boxes = Field(shards, [own.boxes for own in images], "<f4", (num_regions, 4))
        self._images = in_memory([numbers[id(own.image)] for own in examples], np.int32)
        self._counts = in_memory([own.question.count for own in examples], np.int32)
        self._words = _word_table([own.reading for own in examples], word_ids)
        lengths = [len(own.captions) for own in images]
        self._most_captions = max(lengths)
        if self._most_captions:
            self._num_captions = in_memory(lengths, np.int32)
            self._first_captions = in_memory(np.cumsum(lengths) - lengths, np.int32)
            self._caption_words = _word_table([text for own in images for text in own.captions], word_ids)
            self._caption_regions = in_memory(np.concatenate([own.caption_regions for own in images]), np.int32)

    def in_order(self) -> tf.data.Dataset:
        filled = in_memory(batching.in_batches(np.arange(self._total), self._config.batch_size))
        return batching.dataset(range(len(filled)), lambda at: self._batch(filled[at]))

    def shuffled(self, first_step: int, part: batching.BatchPart = batching.WHOLE) -> tf.data.Dataset:
        """A new order in each epoch. Where images have captions, it adds what `Grounding` takes."""
        config = self._config

        def make_batch(step: Tensor) -> dict[str, Tensor]:
            rows = batching.shuffled(config.seed, step, config.batch_size, self._total)
            return self._batch(part.of(rows)) | (self._captions(rows, part, step) if self._most_captions else {})

        return batching.dataset(range(first_step, config.max_steps), make_batch)

    def _batch(self, rows: Tensor) -> dict[str, Tensor]:
        images = tf.gather(self._images, rows)
        return {
            "features": self._features.read(images),
            "boxes": self._boxes.read(images),
            "region_mask": self._boxes.mask(images),
            "words": tf.gather(self._words, rows),
            "count": tf.gather(self._counts, rows),
        }

    def _captions(self, rows: Tensor, part: batching.BatchPart, step: Tensor) -> dict[str, Tensor]:
        """They are drawn from all of a batch's `rows`, so that they do not depend on the number of replicas."""
        config, images, own = self._config, tf.gather(self._images, rows), part.rows(self._config.batch_size)
        draws = batching.uniforms(config.seed, step, config.batch_size, 1 + self._most_captions)
        numbers, at = tf.gather(self._num_captions, images), tf.range(config.batch_size)
        is_repeated = tf.reduce_any((images[:, None] == images) & (at[:, None] < at), axis=1)
        described = batching.first_at_random(draws[:, 0], (numbers > 0) & ~is_repeated, config.grounding_images)
        at = tf.maximum(described, 0)
        has = tf.sequence_mask(tf.where(described < 0, 0, tf.gather(numbers, at)), self._most_captions)
        chosen = batching.first_at_random(tf.gather(draws[:, 1:], at), has, config.captions_per_image)
        is_real, is_own = chosen >= 0, (at >= own.start) & (at < own.stop)
        captions = tf.where(is_real, tf.gather(self._first_captions, tf.gather(images, at))[:, None] + chosen, 0)
        # Each of the part's rows carries this loss, so a small part's captions must weigh more.
        share = config.batch_size / len(own) / tf.maximum(tf.reduce_sum(tf.cast(is_real, tf.float32)), 1)
        return {
            "caption_images": tf.where(is_own, at - own.start, 0),
            "caption_regions": tf.where(is_real, tf.gather(self._caption_regions, captions), -1),
            "caption_words": tf.where(is_real[..., None], tf.gather(self._caption_words, captions), 0),
            "caption_shares": tf.where(is_own[:, None] & is_real, share, 0.0),
        }


def _word_table(texts: Sequence[str], word_ids: WordIds) -> Tensor:
    starts = range(0, len(texts), _AT_ONCE)
    return in_memory(np.concatenate([word_ids(texts[start : start + _AT_ONCE]) for start in starts]), np.int32)
