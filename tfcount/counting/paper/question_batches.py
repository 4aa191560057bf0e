"""Turns records of object proposals into batches. Only the words stay in memory; regions are read when needed."""

import dataclasses
import logging
from collections.abc import Callable, Sequence
from typing import NotRequired

import numpy as np
import tensorflow as tf

from tfcount.counting.data import question_records
from tfcount.counting.paper import caption_grounding
from tfcount.counting.paper.config import QuestionConfig
from tfcount.formats.examples import Question
from tfcount.records.record_folder import Location, RecordFolder, read_all
from tfcount.text import question_words
from tfcount.training import batching
from tfcount.types import Regions, Tensor

_AT_ONCE = 4096

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Image:
    """Where its record is, and those of its captions that have a proposal, with the index of each one's."""

    name: str
    location: Location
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
        image = Image(record.image, location, len(record.regions.features), words, regions[regions >= 0])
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
    """Makes `QuestionBatch`es, which are all padded to `num_regions`."""

    def __init__(self, config: QuestionConfig, word_ids: question_words.WordIds, num_regions: int) -> None:
        self._config, self._word_ids, self._num_regions = config, word_ids, num_regions

    def in_order(self, examples: Sequence[QuestionExample]) -> tf.data.Dataset:
        size, ids = self._config.batch_size, self._ids_of([example.reading for example in examples])
        filled = batching.in_batches(np.arange(len(examples)), size)
        return batching.dataset(range(len(filled)), lambda at: self._batch([examples[i] for i in filled[at]], ids))

    def shuffled(
        self, examples: Sequence[QuestionExample], first_step: int, part: batching.BatchPart, with_captions: bool
    ) -> tf.data.Dataset:
        """A new order in each epoch. `with_captions` adds what `Grounding` takes."""
        config, images = self._config, {id(example.image): example.image for example in examples}.values()
        ids = self._ids_of([*(e.reading for e in examples), *(text for image in images for text in image.captions)])

        def make_batch(step: int) -> dict[str, np.ndarray]:
            positions = range(step * config.batch_size, (step + 1) * config.batch_size)
            rows = [examples[batching.shuffled_index(config.seed, len(examples), p)] for p in positions]
            own = part.rows(config.batch_size)
            batch = self._batch([rows[number] for number in own], ids)
            return batch | (self._captions(rows, own, ids, step) if with_captions else {})

        return batching.dataset(range(first_step, config.max_steps), make_batch)

    def _ids_of(self, texts: Sequence[str]) -> Callable[[Sequence[str]], np.ndarray]:
        rows = {text: row for row, text in enumerate(dict.fromkeys(texts))}
        distinct = list(rows)
        table = np.concatenate([self._word_ids(distinct[i : i + _AT_ONCE]) for i in range(0, len(rows), _AT_ONCE)])
        return lambda wanted: table[[rows[text] for text in wanted]]

    def _batch(
        self, rows: Sequence[QuestionExample], ids: Callable[[Sequence[str]], np.ndarray]
    ) -> dict[str, np.ndarray]:
        regions = [question_records.parse_regions(row.image.location.read()) for row in rows]
        shape = (len(rows), self._num_regions)
        features = np.zeros((*shape, regions[0].features.shape[1]), np.float16)
        boxes, mask = np.zeros((*shape, 4), np.float32), np.zeros(shape, bool)
        for row, own in enumerate(regions):
            place = row, slice(len(own.features))
            features[place], boxes[place], mask[place] = own.features, own.boxes, True
        counts = np.array([row.question.count for row in rows], np.int32)
        words = ids([row.reading for row in rows])
        return {"features": features, "boxes": boxes, "region_mask": mask, "words": words, "count": counts}

    def _captions(
        self, rows: Sequence[QuestionExample], own: range, ids: Callable[[Sequence[str]], np.ndarray], step: int
    ) -> dict[str, np.ndarray]:
        """They are drawn from all of a batch's `rows`, so that they do not depend on the number of replicas."""
        config, random = self._config, np.random.default_rng([self._config.seed, step, 3])
        shape = (config.grounding_images, config.captions_per_image)
        images, regions = np.zeros(shape[0], np.int32), np.full(shape, -1, np.int32)
        words = np.zeros((*shape, config.max_words), np.int32)
        described = list({row.image.name: number for number, row in enumerate(rows) if row.image.captions}.values())
        for slot, number in enumerate(random.permutation(described)[: shape[0]]):
            image = rows[number].image
            chosen = random.permutation(len(image.captions))[: shape[1]]
            images[slot], regions[slot, : len(chosen)] = number, image.caption_regions[chosen]
            words[slot, : len(chosen)] = ids([image.captions[caption] for caption in chosen])
        is_own, is_real = np.isin(images, own), regions >= 0
        # Each of the part's rows carries this loss, so a small part's captions must weigh more.
        shares = is_own[:, None] * is_real * len(rows) / (len(own) * max(is_real.sum(), 1))
        return {
            "caption_images": np.where(is_own, images - own.start, 0),
            "caption_regions": regions,
            "caption_words": words,
            "caption_shares": shares.astype(np.float32),
        }
